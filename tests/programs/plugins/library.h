#pragma once

#include <stddef.h>

void library_leak(size_t size);
