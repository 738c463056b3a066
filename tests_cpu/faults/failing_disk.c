#define _GNU_SOURCE /* NOLINT(bugprone-reserved-identifier) */
#undef _FORTIFY_SOURCE
#include "failing_disk.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

static int chosen_fault = DISK_WORKS;
static long faulty_step = 0;
static int allows_nameless_files = 1;
static _Atomic long steps = 0;
static _Atomic int written_file = -1;

void set_disk(int fault, long step, int has_nameless_files) {
  chosen_fault = fault;
  faulty_step = step;
  allows_nameless_files = has_nameless_files;
  steps = 0;
}

long disk_steps(void) { return steps; }

__attribute__((constructor)) static void read_environment(void) {
  const char* const step = getenv("FAILING_DISK_KILLS_AT");
  if (step != NULL) set_disk(DISK_KILLS, strtol(step, NULL, 10), 1);
}

static int step_fails(void) {
  if (steps++ < faulty_step || chosen_fault == DISK_WORKS) return 0;
  if (chosen_fault == DISK_KILLS) raise(SIGKILL);
  errno = ENOSPC;
  return 1;
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */
int open(const char* path, int flags, ...) {
  const int is_nameless = (flags & O_TMPFILE) == O_TMPFILE;
  if (!is_nameless && (flags & O_CREAT) == 0) return (int)syscall(SYS_openat, AT_FDCWD, path, flags);
  va_list rest;
  va_start(rest, flags);
  const mode_t mode = va_arg(rest, mode_t);
  va_end(rest);
  if (is_nameless && !allows_nameless_files) {
    errno = EOPNOTSUPP;
    return -1;
  }
  if (step_fails()) return -1;
  written_file = (int)syscall(SYS_openat, AT_FDCWD, path, flags, mode);
  return written_file;
}

ssize_t pwrite(int file, const void* data, size_t bytes, off_t offset) {
  if (chosen_fault != DISK_WORKS && steps == faulty_step) syscall(SYS_pwrite64, file, data, bytes / 2, offset);
  return step_fails() ? -1 : syscall(SYS_pwrite64, file, data, bytes, offset);
}

/* A killed process's writes stay in the page cache, so there is no need to wait for the disk. */
int fsync(int file) {
  (void)file;
  return step_fails() ? -1 : 0;
}

int linkat(int from_folder, const char* from, int to_folder, const char* to, int flags) {
  return step_fails() ? -1 : (int)syscall(SYS_linkat, from_folder, from, to_folder, to, flags);
}

int close(int file) {
  const int result = (int)syscall(SYS_close, file);
  if (file != written_file) return result;
  written_file = -1;
  return step_fails() ? -1 : result;
}

int rename(const char* from, const char* to) {
  return step_fails() ? -1 : (int)syscall(SYS_renameat2, AT_FDCWD, from, AT_FDCWD, to, 0);
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
