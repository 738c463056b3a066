/* A shared library that has nothing to do with ndops. */
int unrelated(void) { return 0; }
