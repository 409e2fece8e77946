// No driver can build this.
uint helper(void) {
    return undeclared_name;
}
