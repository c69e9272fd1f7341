// A library for the target to load.
int library_function(void) {
    return 1;
}
