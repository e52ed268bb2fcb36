#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <pthread.h>

#include "base/bytes.h"
#include "elf/demangle.h"

enum { PROMISED_STACK_SIZE = 5 << 20, ROOM_FOR_ENDS = 32 };

static void assert_demangles(const char *symbol, const char *expected)
{
    AUTO_FREE char *name = symbol_demangle(symbol);

    assert_string_equal(name, expected);
}

static void put_repeated(struct buffer *text, const char *piece, size_t count)
{
    while (count--)
        buffer_put(text, piece, strlen(piece));
}

static void *demangle_in_thread(void *symbol)
{
    return symbol_demangle(symbol);
}

static char *demangle_on_promised_stack(struct buffer *symbol)
{
    pthread_attr_t attributes;
    pthread_t thread;
    void *name;

    buffer_put(symbol, "", 1);
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, PROMISED_STACK_SIZE);
    assert_int_equal(pthread_create(&thread, &attributes, demangle_in_thread, symbol->items), 0);
    pthread_join(thread, &name);
    pthread_attr_destroy(&attributes);
    buffer_deinit(symbol);
    return name;
}

static void test_cxx(void **state)
{
    (void)state;
    assert_demangles("_Znwm", "operator new(unsigned long)");
    assert_demangles("_ZNK3c106Device3strEv", "c10::Device::str() const");
    assert_demangles("_ZSt4swapIiEvRT_S1_", "std::swap<int>(int&, int&)");
    assert_demangles("_Znot_mangled", "_Znot_mangled");
}

static void test_rust(void **state)
{
    (void)state;
    assert_demangles("_ZN5alloc7raw_vec11finish_grow17h0123456789abcdefE", "alloc::raw_vec::finish_grow");
    assert_demangles("_ZN4core3ptr25drop_in_place$LT$a..B$GT$17h0123456789abcdefE.llvm.123",
                     "core::ptr::drop_in_place<a::B>");
    assert_demangles("_RNvNtCs1234_7mycrate3foo3bar", "mycrate::foo::bar");
}

static void test_suffixes(void **state)
{
    (void)state;
    assert_demangles("memcpy@GLIBC_2.2.5", "memcpy");
    assert_demangles("_Znwm@@GLIBCXX_3.4", "operator new(unsigned long)");
    assert_demangles("grow.constprop.0.isra.12.cold", "grow");
    assert_demangles("_Z4growv.part.0", "grow()");
    assert_demangles("main.part", "main.part");
    assert_demangles("main.func1.2", "main.func1.2");
    assert_demangles(".cold", ".cold");
    assert_demangles("@name", "@name");
    assert_demangles("", "");
}

static void test_long_template(void **state)
{
    enum { ARGUMENTS = 800 };
    struct buffer symbol = {0};

    (void)state;
    put_repeated(&symbol, "_ZN3c104callI", 1);
    put_repeated(&symbol, "N2at6TensorE", ARGUMENTS);
    put_repeated(&symbol, "EEvv", 1);
    AUTO_FREE char *name = demangle_on_promised_stack(&symbol);
    assert_ptr_equal(strstr(name, "c10::call<at::Tensor, at::Tensor, "), name);
    assert_non_null(strstr(name, "at::Tensor>()"));
}

static void test_deep_names_stay_on_the_stack(void **state)
{
    const char *const shapes[][2] = {
        {"_Z1f", "P"}, {"_Z1f", "F"},       {"_Z1f", "1aI"},         {"_Z1fI", "J"}, {"_Z", "Z"},
        {"_Z1f", "M"}, {"_Z1fIX", "ng"},    {"_Z1fIX", "cl"},        {"_Z1f", "K"},  {"_Z1f", "NUl"},
        {"_R", "I"},   {"_RINvC1a1f", "R"}, {"_Z1fIiEv", "1aIRT_E"},
    };

    (void)state;
    for (size_t shape = 0; shape < ARRAY_LENGTH(shapes); shape++) {
        for (size_t size = DEMANGLE_MAX_INPUT / 16; size <= DEMANGLE_MAX_INPUT * 16; size *= 2) {
            struct buffer symbol = {0};

            put_repeated(&symbol, shapes[shape][0], 1);
            put_repeated(&symbol, shapes[shape][1], (size - ROOM_FOR_ENDS) / strlen(shapes[shape][1]));
            put_repeated(&symbol, "i", 1);
            free(demangle_on_promised_stack(&symbol));
        }
    }
}

static void test_exponential_name_is_cut(void **state)
{
    struct buffer symbol = {0};

    (void)state;
    put_repeated(&symbol, "_Z1f1aIiE", 1);
    for (const char *digit = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"; *digit; digit++) {
        AUTO_FREE char *doubled = text_format("S_IS%c_S%c_E", *digit, *digit);

        put_repeated(&symbol, doubled, 1);
    }
    AUTO_FREE char *name = demangle_on_promised_stack(&symbol);
    assert_string_equal(name + DEMANGLE_MAX_OUTPUT, "...");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_cxx),
        cmocka_unit_test(test_rust),
        cmocka_unit_test(test_suffixes),
        cmocka_unit_test(test_long_template),
        cmocka_unit_test(test_deep_names_stay_on_the_stack),
        cmocka_unit_test(test_exponential_name_is_cut),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
