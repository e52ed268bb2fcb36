void linger(void);

__attribute__((constructor)) static void hold_up_the_loader(void)
{
    linger();
    __asm__ volatile("");
}
