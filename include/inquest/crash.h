/* For a program that is linked with -linquest-crash. The reporter is active from the moment that it is loaded. */
#ifndef INQUEST_CRASH_H
#define INQUEST_CRASH_H

#ifdef __cplusplus
extern "C" {
#endif

/* Sets options such as "--out /var/crash/server --log-budget 4K", beneath those of INQUEST_OPTIONS; NULL sets none.
 * Call it early, before there are threads. Calling it also keeps the linker from dropping the library.
 * Returns 0, or -1 after a message on standard error. */
int inquest_crash_configure(const char *options);

#ifdef __cplusplus
}
#endif

#endif
