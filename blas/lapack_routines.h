#pragma once

#include <cblas.h>

#include <cstddef>

// LAPACK's Fortran routines, which OpenBLAS contains but has no header for. The length of each string follows the
// documented arguments.

static_assert(sizeof(blasint) == sizeof(int), "ndops needs the build of OpenBLAS with 32-bit integers");

// NOLINTBEGIN(readability-identifier-naming,bugprone-macro-parentheses)
#define NDOPS_DECLARE_LAPACK(p, T)                                                                                   \
  void p##potrf_(const char* uplo, const int* n, T* a, const int* lda, int* info, std::size_t uplo_length);          \
  void p##getrf_(const int* m, const int* n, T* a, const int* lda, int* ipiv, int* info);                            \
  void p##geqrf_(const int* m, const int* n, T* a, const int* lda, T* tau, T* work, const int* lwork, int* info);    \
  void p##orgqr_(const int* m, const int* n, const int* k, T* a, const int* lda, const T* tau, T* work,              \
                 const int* lwork, int* info);                                                                       \
  void p##gesdd_(const char* jobz, const int* m, const int* n, T* a, const int* lda, T* s, T* u, const int* ldu,     \
                 T* vt, const int* ldvt, T* work, const int* lwork, int* iwork, int* info, std::size_t jobz_length); \
  void p##syevd_(const char* jobz, const char* uplo, const int* n, T* a, const int* lda, T* w, T* work,              \
                 const int* lwork, int* iwork, const int* liwork, int* info, std::size_t jobz_length,                \
                 std::size_t uplo_length);

extern "C" {
NDOPS_DECLARE_LAPACK(s, float)
NDOPS_DECLARE_LAPACK(d, double)
void dgeev_(const char* jobvl, const char* jobvr, const int* n, double* a, const int* lda, double* wr, double* wi,
            double* vl, const int* ldvl, double* vr, const int* ldvr, double* work, const int* lwork, int* info,
            std::size_t jobvl_length, std::size_t jobvr_length);
void dgees_(const char* jobvs, const char* sort, int (*select)(const double*, const double*), const int* n, double* a,
            const int* lda, int* sdim, double* wr, double* wi, double* vs, const int* ldvs, double* work,
            const int* lwork, int* bwork, int* info, std::size_t jobvs_length, std::size_t sort_length);
void dtrsyl_(const char* trana, const char* tranb, const int* isgn, const int* m, const int* n, const double* a,
             const int* lda, const double* b, const int* ldb, double* c, const int* ldc, double* scale, int* info,
             std::size_t trana_length, std::size_t tranb_length);
}
#undef NDOPS_DECLARE_LAPACK
// NOLINTEND(readability-identifier-naming,bugprone-macro-parentheses)
