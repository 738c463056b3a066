#pragma once

/* Stands in for the system calls that write a file: open for writing, pwrite, fsync, linkat, close and rename. Each is
 * a step. In a program that preloads it, FAILING_DISK_KILLS_AT gives the step of DISK_KILLS. */

#ifdef __cplusplus
extern "C" {
#endif

/* NOLINTBEGIN(readability-identifier-naming): these are C names */
enum {
  DISK_WORKS,
  DISK_IS_FULL, /* From the step on. A write that meets it gets half-way. */
  DISK_KILLS    /* SIGKILL before the step, or half-way through a write. */
};
/* NOLINTEND(readability-identifier-naming) */

/* Counts steps from 0 again. Some file systems have no files without a name. */
void set_disk(int fault, long step, int has_nameless_files);
long disk_steps(void);

#ifdef __cplusplus
}
#endif
