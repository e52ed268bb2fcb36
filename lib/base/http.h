/* libmicrohttpd, whose callbacks returned an int before version 0.9.71. */
#pragma once

#include <microhttpd.h>

#if MHD_VERSION < 0x00097002
typedef int http_result;
#else
typedef enum MHD_Result http_result;
#endif
