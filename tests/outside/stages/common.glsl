// Every shader here calls this. The call and the division are in each input, and in no optimized output.
uint eighth(uint value) {
    uint divisor = 8;
    return value / divisor;
}
