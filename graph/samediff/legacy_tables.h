#pragma once

#include <array>

#include "graph/samediff/source.h"

// libnd4j's numbered tables of ops. A row is the number, the ndops op, and the names under which files have it that
// aren't that op's own name or one of its aliases. Ops that had no lasting number have "-".

namespace ndops::samediff {

/// How the ops of a table get their operands.
enum class Form : std::uint8_t { kUnary, kPairwise, kScalar, kBroadcast, kReduction, kDistance, kStatistic, kRandom };

struct LegacyTable {
  Family family;
  Form form;
  std::string_view rows;
};

// clang-format off
inline constexpr std::array<LegacyTable, 19> kLegacyTables = {{
    {Family::kTransformFloat, Form::kUnary, "1 sqrt; 3 rsqrt"},
    {Family::kTransformSame, Form::kUnary,
     "0 abs; 1 sign; 2 set_to_one; 3 neg; 4 round; 5 timesoneminus; 6 cube; 7 oneminus; 11 reciprocal; 12 square;"
     "13 compare_and_set; 15 identity old_identity copy set; 17 ceil; 18 Floor; 19 clipbyvalue; 21 identity"},
    {Family::kTransformBool, Form::kUnary,
     "1 isinf; 2 isnan; 3 is_finite; 4 is_inf_or_nan; 5 match_condition_transform MatchCondition; 6 is_positive;"
     "7 bool_not; 8 is_negative"},
    {Family::kTransformStrict, Form::kUnary,
     "2 scaled_tanh; 3 affine; 4 tanh_derivative; 5 hardtanh_derivative; 6 sigmoid_derivative; 7 softsign_derivative;"
     "8 tan_derivative; 9 selu_derivative; 10 hardsigmoid_derivative; 11 rationaltanh_derivative;"
     "12 rectifiedtanh_derivative; 13 silu_derivative; 14 acosh_derivative; 15 asinh_derivative; 16 sinh_derivative;"
     "17 logsigmoid_derivative; 18 timesoneminus _softmaxderivative; 19 stabilize; 20 stabilize_fp16;"
     "21 cube_derivative; 22 cos; 23 exp; 24 log; 25 setrange; 26 sigmoid; 27 sin; 28 softplus; 29 tanh; 30 acos;"
     "31 asin; 32 atan; 33 hardtanh; 34 softsign; 35 elu; 36 hardsigmoid; 37 rationaltanh; 38 rectifiedtanh; 39 sinh;"
     "40 cosh; 41 tan; 42 selu; 43 silu; 44 Log1p; 45 erf; 46 acosh; 47 asinh; 48 rint; 49 logsigmoid; 50 erfc;"
     "51 expm1; 52 atanh; 53 gelu_sigmoid gelu; 54 gelu_sigmoid_derivative; 55 gelu_tanh; 56 gelu_tanh_derivative;"
     "57 mish; 58 mish_derivative; - softmax old_softmax; - log_softmax old_logsoftmax; - elu_derivative eluderivative"},
    {Family::kTransformAny, Form::kUnary, "0 identity; - ismax"},

    {Family::kPairwise, Form::kPairwise,
     "0 add old_add; 1 assign old_assign Assign Copy; 2 divide olddiv; 3 multiply oldmul; 4 Pow; 5 reversesubtract;"
     "6 subtract old_sub; 7 maximum old_max_transform; 8 minimum old_min_transform; 9 assign; 10 axpy;"
     "11 reversedivide oldrdiv; 12 compare_and_set; 13 compare_and_replace; 14 remainder; 15 fmod oldfmod;"
     "16 reverse_atan2 old_atan2; 17 truncatediv; 18 floordiv oldfloordiv; 19 floormod; 20 squaredsubtract;"
     "21 reversemod; 22 divide_no_nan; 23 mod; 24 relative_error; 25 binary_relative_error;"
     "26 binary_minimal_relative_error; 27 legacy_or; 28 legacy_xor; 29 boolean_nand; 30 legacy_and; 31 pow_derivative;"
     "32 poisson_nll; 33 poisson_nll_full; 34 amax_pairwise; 35 amin_pairwise; 36 fmod; 37 replace_nans;"
     "38 divide_no_nan; 39 igamma; 40 igammac"},
    {Family::kPairwiseBool, Form::kPairwise,
     "0 equals oldeq; 1 greater oldgt; 2 less oldlt; 3 eps; 4 greater_equal oldgte;"
     "5 match_condition_transform MatchCondition; 6 not_equals old_neq; 7 bool_and; 8 bool_or; 9 bool_xor; 10 bool_not;"
     "11 less_equal oldlte"},

    {Family::kScalar, Form::kScalar,
     "0 add; 1 subtract; 2 multiply; 3 divide; 4 reversedivide; 5 reversesubtract; 6 maximum; 7 elu; 8 elu_derivative;"
     "13 minimum; 14 assign setvalorless_scalar; 15 mod; 16 reversemod; 17 remainder; 18 fmod; 19 truncatediv;"
     "20 floordiv; 21 floormod; 22 squaredsubtract; 23 divide_no_nan; 24 amax_pairwise; 25 amin_pairwise;"
     "26 reverse_atan2; 27 legacy_or; 28 legacy_xor; 29 boolean_nand; 30 legacy_and; 31 Pow; 32 pow_derivative;"
     "33 compare_and_set; 34 smooth_binary_labels; 35 lrelu; 36 lrelu_derivative; 37 replace_nans; 38 log_x; 39 relu;"
     "40 relu6; 41 step; 42 lstm_clip; 43 fmod; 44 squaredsubtract; 45 reversepow; 46 divide_no_nan; 47 igamma;"
     "48 igammac; 49 relu_derivative"},
    {Family::kScalarBool, Form::kScalar,
     "0 equals; 1 greater; 2 less; 3 eps; 4 greater_equal; 5 match_condition_transform MatchCondition; 6 not_equals;"
     "7 bool_and; 8 bool_or; 9 bool_xor; 10 bool_not; 11 less_equal"},

    {Family::kBroadcast, Form::kBroadcast,
     "0 add broadcastadd; 1 subtract broadcastsub; 2 multiply broadcastmul; 3 divide broadcastdiv;"
     "4 reversedivide broadcastrdiv; 5 reversesubtract broadcastrsub; 6 assign broadcastcopy; 7 Pow;"
     "13 minimum broadcast_min; 14 maximum broadcast_max; 15 amin_pairwise broadcast_amin;"
     "16 amax_pairwise broadcast_amax; 17 squaredsubtract; 18 floormod; 19 floordiv; 20 reversemod; 21 divide_no_nan;"
     "22 mod; 23 truncatediv; 26 reverse_atan2; 27 legacy_or; 28 legacy_xor; 29 boolean_nand; 30 legacy_and;"
     "31 divide_no_nan; 32 igamma; 33 igammac; 34 pow_derivative"},
    {Family::kBroadcastBool, Form::kBroadcast,
     "0 equals broadcast_equalto; 1 greater broadcast_greaterthan; 2 less broadcast_lessthan; 3 eps;"
     "4 greater_equal broadcast_greaterthanorequal; 5 match_condition_transform MatchCondition;"
     "6 not_equals broadcast_notequal; 7 bool_and; 8 bool_or; 9 bool_xor; 10 bool_not;"
     "11 less_equal broadcast_lessthanorequal"},

    {Family::kReduceFloat, Form::kReduction,
     "0 reduce_mean; 1 amean; 2 reduce_norm1; 3 reduce_norm2; 4 reduce_norm_max; 5 reduce_norm2; 6 reduce_norm_p;"
     "7 reduce_sqnorm; 8 entropy; 9 logentropy; 10 shannonentropy; 11 reduce_logsumexp logexpsum"},
    {Family::kReduceSame, Form::kReduction,
     "0 reduce_sum; 1 reduce_max; 2 reduce_min; 3 reduce_prod; 4 asum; 5 amax; 6 amin"},
    {Family::kReduceLong, Form::kReduction, "0 countNonZero; 1 countZero; 2 match_condition"},
    {Family::kReduceBool, Form::kReduction,
     "0 any; 1 all; 2 reduce_is_finite IsFinite isfinite; 3 reduce_is_inf_or_nan IsInfOrNan;"
     "4 reduce_is_nan IsNan isnan; 5 reduce_is_inf IsInf isinf; 6 reduce_is_positive IsPositive;"
     "7 reduce_is_negative IsNegative"},
    {Family::kIndexReduce, Form::kReduction,
     "0 argmax imax; 1 argmin imin; 2 argamax iamax; 3 argamin iamin; 4 first_index; 5 last_index"},
    {Family::kReduce3, Form::kDistance,
     "0 manhattan; 1 euclidean; 2 cosinesimilarity; 3 reduce_dot dot; 4 equals_with_eps; 5 cosinedistance;"
     "6 jaccarddistance; 7 hammingdistance"},
    {Family::kSummaryStats, Form::kStatistic, "0 reduce_variance; 1 reduce_stdev"},

    {Family::kRandom, Form::kRandom,
     "0 randomuniform; 1 dropout_unscaled dropout; 2 dropout; 3 probablistic_merge; 4 linspace_random linspace;"
     "5 random_choice; 6 random_normal; 7 random_bernoulli; 8 random_binomial; 9 random_binomial; 10 random_lognormal;"
     "11 random_truncated_normal; 12 alpha_dropout; 13 random_exponential; 14 random_exponential; 15 random_poisson;"
     "16 random_gamma"},
}};
// clang-format on

/// Ops that ND4J has dropped, or never had a kernel for. Their numbers belong to others.
inline constexpr std::array<std::string_view, 6> kRetiredOps = {"bias",   "constant",   "defaultop", "legacypooling2d",
                                                                "maxout", "old_reverse"};

}  // namespace ndops::samediff
