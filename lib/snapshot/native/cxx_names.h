/* C++ names as a programmer writes them, without the standard library's inner namespaces and default arguments. */
#pragma once

/* The caller frees the result of both. This one takes a variable's symbol, which need not be mangled. */
char *cxx_name_of_variable(const char *symbol);
/* Takes a mangled type, as a type_info has it, and returns NULL if it is none. The block in which make_shared has put
 * an object is named for that object. */
char *cxx_name_of_class(const char *mangled);
