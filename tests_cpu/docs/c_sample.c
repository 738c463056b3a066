#include "c-api/the-c-api.inc"
