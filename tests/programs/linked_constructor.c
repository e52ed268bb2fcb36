/* All that happens is in the constructor of a library that it is linked with. */
int main(void)
{
    return 0;
}
