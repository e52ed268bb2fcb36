# Programs that call the functions of other allocators than glibc's.
