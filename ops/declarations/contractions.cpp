#include <map>

#include "ndops/ops/elementwise.h"
#include "ndops/ops/linalg.h"
#include "ndops/ops/nn.h"
#include "ndops/ops/shapes.h"
#include "ops/built_in_ops.h"
#include "ops/contraction_order.h"
#include "ops/primitives.h"

namespace ndops {
namespace {

bool has(IntSpan labels, int64_t label) { return std::ranges::find(labels, label) != labels.end(); }

template <class Predicate>
Dims those_of(IntSpan labels, const Predicate& is_chosen) {
  Dims chosen;
  std::ranges::copy_if(labels, std::back_inserter(chosen), is_chosen);
  return chosen;
}

/// An array with a label for each axis. Axes with one label run together.
struct Term {
  NDArray array;
  Dims labels;

  Dims axes_of(IntSpan wanted) const {
    Dims axes;
    for (const int64_t label : wanted) axes.push_back(std::ranges::find(labels, label) - labels.begin());
    return axes;
  }
  Dims extents_of(IntSpan wanted) const {
    Dims extents = axes_of(wanted);
    for (int64_t& extent : extents) extent = array.extent(extent);
    return extents;
  }
  int64_t size_of(IntSpan wanted) const { return element_count(extents_of(wanted)); }
  NDArray arranged(IntSpan order) const { return permuted(array, axes_of(order)); }
};

/// The product of two terms, summed over the labels that they share unless those are `kept`.
Term contract(const Term& x, const Term& y, IntSpan kept) {
  const Dims batch = those_of(x.labels, [&](int64_t label) { return has(y.labels, label) && has(kept, label); });
  const Dims summed = those_of(x.labels, [&](int64_t label) { return has(y.labels, label) && !has(kept, label); });
  const Dims rows = those_of(x.labels, [&](int64_t label) { return !has(y.labels, label); });
  const Dims columns = those_of(y.labels, [&](int64_t label) { return !has(x.labels, label); });
  // Batch axes stay apart, since joining them could need a copy.
  const Dims leading = x.extents_of(batch);
  const int64_t depth = x.size_of(summed);
  const NDArray left = reshaped(x.arranged(join({batch, rows, summed})), join({leading, {x.size_of(rows), depth}}));
  const NDArray right =
      reshaped(y.arranged(join({batch, summed, columns})), join({leading, {depth, y.size_of(columns)}}));
  const NDArray product = summed.empty() && !is_half(left.dtype()) ? left * right : matmul(left, right);
  return {reshaped(product, join({leading, x.extents_of(rows), y.extents_of(columns)})), join({batch, rows, columns})};
}

/// The diagonal along each repeated label.
Term without_repeats(Term term) {
  for (int64_t first = 0; first < std::ssize(term.labels); ++first) {
    for (int64_t second = std::ssize(term.labels) - 1; second > first; --second) {
      if (term.labels[first] != term.labels[second]) continue;
      const int64_t side = term.array.extent(first);
      const NDArray adjacent = move_axis(term.array, second, first + 1);
      Dims shape = adjacent.shape();
      shape.erase_at(first);
      shape[first] = checked_multiply(side, side);
      const NDArray flat = reshaped(adjacent, shape);
      Dims step = Dims::filled(shape.size(), 1);
      step[first] = side + 1;
      shape[first] = side;
      term.array = subarray(flat, Dims::filled(shape.size()), shape, step);
      term.labels.erase_at(second);
    }
  }
  return term;
}

/// A letter's label is its code. The axes under an ellipsis are -1, -2, ... from the last, which aligns them as
/// broadcasting does.
class Equation {
 public:
  Equation(std::string written, ArraySpan operands) : written_(std::move(written)) {
    std::string packed = written_;
    std::erase(packed, ' ');
    const std::size_t arrow = packed.find("->");
    std::string_view rest = std::string_view(packed).substr(0, arrow);
    const auto count = static_cast<std::size_t>(std::ranges::count(rest, ',') + 1);
    require(count == operands.size(), "'", written_, "' has ", count, " operand(s), but got ", operands.size());
    for (const NDArray& operand : operands) {
      const std::string_view subscripts = rest.substr(0, rest.find(','));
      rest.remove_prefix(std::min(subscripts.size() + 1, rest.size()));
      add_input(subscripts, operand);
    }
    arrow == std::string::npos ? infer_output() : read_output(std::string_view(packed).substr(arrow + 2));
  }

  const std::vector<Dims>& inputs() const { return inputs_; }
  const Dims& output() const { return output_; }
  int64_t extent_of(int64_t label) const { return extents_.at(label); }
  /// In the order of a LabelSet's bits.
  Dims extents() const {
    Dims all;
    for (const auto& [label, extent] : extents_) all.push_back(extent);
    return all;
  }
  LabelSet set_of(IntSpan labels) const {
    LabelSet set;
    for (const int64_t label : labels) set.set(bit_of(label));
    return set;
  }
  Dims those_in(IntSpan labels, const LabelSet& set) const {
    return those_of(labels, [&](int64_t label) { return set[bit_of(label)]; });
  }

 private:
  std::size_t bit_of(int64_t label) const { return std::distance(extents_.begin(), extents_.find(label)); }

  Dims labels_in(std::string_view subscripts, int64_t hidden) const {
    Dims labels;
    const std::size_t ellipsis = subscripts.find("...");
    for (std::size_t k = 0; k < subscripts.size(); ++k) {
      if (k == ellipsis) {
        labels.append(axis_range(-hidden, 0));
        k += 2;
        continue;
      }
      const char letter = subscripts[k];
      require((letter >= 'a' && letter <= 'z') || (letter >= 'A' && letter <= 'Z'), "'", written_,
              "' may have only letters and one '...' for each array, but has '", subscripts, "'");
      labels.push_back(letter);
    }
    return labels;
  }

  void add_input(std::string_view subscripts, const NDArray& operand) {
    const int64_t hidden = std::max<int64_t>(operand.rank() - std::ssize(labels_in(subscripts, 0)), 0);
    const Dims& labels = inputs_.emplace_back(labels_in(subscripts, hidden));
    require(std::ssize(labels) == operand.rank(), "'", subscripts, "' in '", written_, "' doesn't fit shape ",
            operand.shape());
    most_hidden_ = std::max(most_hidden_, hidden);
    const Term term{operand, labels};
    for (int axis = 0; axis < operand.rank(); ++axis) {
      const int64_t label = labels[axis];
      const int64_t extent = operand.extent(axis);
      int64_t& known = extents_.try_emplace(label, extent).first->second;
      const bool fits = extent == term.size_of({label}) && (extent == known || extent == 1 || known == 1);
      require(fits, "'", label < 0 ? "..." : std::string(1, static_cast<char>(label)), "' in '", written_, "' is ",
              extent, " long in shape ", operand.shape(), ", but ", extent == known ? term.size_of({label}) : known,
              " elsewhere");
      if (known == 1) known = extent;
      ++uses_[label];
    }
  }

  void infer_output() {
    for (const auto& [label, uses] : uses_) {
      if (label < 0 || uses == 1) output_.push_back(label);
    }
  }

  void read_output(std::string_view subscripts) {
    output_ = labels_in(subscripts, most_hidden_);
    require(most_hidden_ == 0 || has(output_, -1), "the output of '", written_, "' needs a '...' for ", most_hidden_,
            " axes");
    for (const int64_t label : output_) {
      require(uses_.contains(label) && std::ranges::count(output_, label) == 1, "the output of '", written_, "' has '",
              std::string(1, static_cast<char>(label)), "', which it repeats or no operand has");
    }
  }

  std::string written_;
  std::vector<Dims> inputs_;
  Dims output_;
  std::map<int64_t, int64_t> extents_;
  std::map<int64_t, int> uses_;
  int64_t most_hidden_ = 0;
};

NDArray evaluate(const Equation& equation, ArraySpan operands) {
  DataType dtype = operands[0].dtype();
  for (const NDArray& operand : operands) dtype = promote(dtype, operand.dtype());
  std::vector<Term> terms;
  for (std::size_t k = 0; k < operands.size(); ++k) {
    Term term = without_repeats({operands[k], equation.inputs()[k]});
    // An axis that broadcasts is as good as absent.
    const Dims real =
        those_of(term.labels, [&](int64_t label) { return term.size_of({label}) == equation.extent_of(label); });
    terms.push_back({reshaped(term.array, term.extents_of(real)), real});
  }
  LabelSet seen;
  LabelSet needed = equation.set_of(equation.output());
  for (const Term& term : terms) {
    const LabelSet own = equation.set_of(term.labels);
    needed |= seen & own;
    seen |= own;
  }
  const bool has_steps = terms.size() > 2 || (seen & ~needed).any();
  // Halves would be rounded between the steps, but a single product keeps their speed.
  const DataType working = is_half(dtype) && has_steps ? kFloat32 : dtype;
  std::vector<LabelSet> sets;
  for (Term& term : terms) {
    const LabelSet own = equation.set_of(term.labels);
    const Dims axes = term.axes_of(equation.those_in(term.labels, ~needed));
    const NDArray array = term.array.as_type(working);
    term = {axes.empty() ? array : reduce(array, ReduceMode::kSum, axes, false),
            equation.those_in(term.labels, needed)};
    sets.push_back(own & needed);
  }
  for (const auto& [first, second, kept] :
       contraction_order(std::move(sets), equation.set_of(equation.output()), equation.extents())) {
    terms[first] = contract(terms[first], terms[second], equation.those_in(terms[first].labels, kept));
  }
  return terms[0].arranged(equation.output()).as_type(dtype);
}

NDOPS_OP(einsum)
    .doc(
        "Multiplies the operands and sums over axes, in NumPy's notation. 'bij,bjk->bik' gives a letter to each axis "
        "of each operand and of the result, and sums over the letters that the result lacks. A letter repeated in an "
        "operand takes the diagonal, '...' stands for the remaining axes, and extents of 1 broadcast. Without '->', "
        "the result has the axes of '...' and then the letters that occur once, in ASCII order. Operands are "
        "multiplied in pairs, the cheapest first. Several string arguments are joined with commas.")
    .inputs("operands", kNumeric)
    .string_arg("equation")
    .adapter([](OpArgsHolder& call) {
      auto& pieces = call.getSArgs();
      for (std::size_t k = 1; k < pieces.size(); ++k) pieces[0] += "," + pieces[k];
      if (!pieces.empty()) pieces.resize(1);
    })
    .composite([](ArraySpan operands, const std::string& equation) { return evaluate({equation, operands}, operands); })
    .sample("[2,3,4] [2,5,4] s=bij,bkj->bki")
    .sample("[2,1,3] [4,3] s=...i,...i")
    .sample("[3,2,3] s=iji->j")
    .sample("[2,3] [3,4] [4] [2] s=ij,jk,k,l->li");

NDOPS_OP(tensormmul)
    .doc(
        "Multiplies x and y and sums along axis x_axes[k] of x together with axis y_axes[k] of y, as NumPy's tensordot "
        "does. The result has x's other axes and then y's. Among the integer arguments, each list follows its length.")
    .aliases({"tensordot"})
    .input("x", kNumeric)
    .input("y", kNumeric)
    .ints_arg("x_axes")
    .ints_arg("y_axes")
    .adapter([](OpArgsHolder& call) {
      Dims& integers = call.getIArgs();
      if (integers.empty()) return;
      const int64_t count = (std::ssize(integers) / 2) - 1;
      require(integers.size() % 2 == 0 && integers[0] == count && integers[count + 1] == count,
              "needs a count and that many axes of x, then the same for y, but got ", IntSpan(integers));
      integers.erase_at(count + 1);
    })
    .composite([](const NDArray& x, const NDArray& y, IntSpan x_axes, IntSpan y_axes) {
      require(normalize_axes(x_axes, x.rank()).size() == normalize_axes(y_axes, y.rank()).size(), "x_axes ", x_axes,
              " and y_axes ", y_axes, " differ in length");
      const DataType dtype = promote(x.dtype(), y.dtype());
      Dims y_labels = axis_range(x.rank(), x.rank() + y.rank());
      for (std::size_t k = 0; k < x_axes.size(); ++k) {
        require(x.extent(x_axes[k]) == y.extent(y_axes[k]), "axis ", x_axes[k], " of shape ", x.shape(), " and axis ",
                y_axes[k], " of shape ", y.shape(), " differ in length");
        y_labels[normalize_axis(y_axes[k], y.rank())] = normalize_axis(x_axes[k], x.rank());
      }
      return contract({x.as_type(dtype), axis_range(0, x.rank())}, {y.as_type(dtype), y_labels}, {}).array;
    })
    .sample("[2,3,4] [4,5,2] i=2,0,-1,2,2,0")
    .sample("[2] [3] i=0,0");

NDOPS_OP(batched_gemm)
    .doc(
        "alphas[p] * a[p] @ b[p] for each p below batch_size, as a result each. `matrices` are all the a [m, k] and "
        "then all the b [k, n]; alphas has an element for each product, or one for all. The betas scale results that "
        "start as zeros, and the transposes (0 or 111, 1 or 112) and pitches tell BLAS how matrices lie in memory, "
        "which arrays know for themselves, so none of those has an effect. For matrices in one array, use matmul.")
    .input("alphas", kFloating)
    .input("betas", kFloating)
    .inputs("matrices", kFloating)
    .with([](OpBuilder& op) {
      for (const char* name : {"transpose_a", "transpose_b"}) op.int_arg(name);
      for (const char* name : {"m", "n", "k", "lda", "ldb", "ldc", "batch_size"}) op.int_arg(name).within(0);
    })
    .many_outputs()
    .in_float32()
    .composite([](const Call& call, const NDArray& alphas, const NDArray& /*betas*/, ArraySpan matrices,
                  int64_t transpose_a, int64_t transpose_b, int64_t m, int64_t n, int64_t k) {
      const int64_t count = call.arg("batch_size").as_int();
      for (const int64_t flag : {transpose_a, transpose_b}) {
        require(has({0, 1, 111, 112}, flag), "a transpose must be 0, 1, 111 or 112, not ", flag);
      }
      require(matrices.size() % 2 == 0 && std::ssize(matrices) / 2 == count, "needs two matrices for each of ", count,
              " products, but got ", matrices.size());
      require(alphas.size() == 1 || alphas.size() == count, "needs 1 or ", count, " alphas, but got shape ",
              alphas.shape());
      const NDArray factors = broadcast(reshaped(alphas, {alphas.size()}), {count});
      Arrays products;
      for (int64_t p = 0; p < count; ++p) {
        const NDArray& a = matrices[p];
        const NDArray& b = matrices[count + p];
        require(a.shape() == IntSpan{m, k} && b.shape() == IntSpan{k, n}, "product ", p, " needs shapes ",
                IntSpan{m, k}, " and ", IntSpan{k, n}, ", but got ", a.shape(), " and ", b.shape());
        products.push_back(matmul(a, b) * narrow(factors, 0, p, 1));
      }
      return products;
    })
    .sample("[2] [2] [2,3] [2,3] [3,1] [3,1] i=112,112,2,1,3,3,1,2,2");

NDOPS_OP(cross)
    .doc("The cross products of vectors along the last axis, which has 3 elements. Leading axes broadcast.")
    .input("x", kNumeric)
    .input("y", kNumeric)
    .in_float32()
    .composite([](const NDArray& x, const NDArray& y) {
      require(x.rank() > 0 && y.rank() > 0 && x.extent(-1) == 3 && y.extent(-1) == 3,
              "the last axes must have 3 elements, but the shapes are ", x.shape(), " and ", y.shape());
      const auto part = [](const NDArray& v, int64_t k) { return narrow(v, v.rank() - 1, k % 3, 1); };
      Arrays parts;
      for (int64_t k = 0; k < 3; ++k)
        parts.push_back(part(x, k + 1) * part(y, k + 2) - part(x, k + 2) * part(y, k + 1));
      return concat(parts, -1);
    })
    .sample("[3] [3]")
    .sample("[2,1,3] [4,3]");

}  // namespace

NDArray einsum(const std::string& equation, ArraySpan operands) { return einsum_op(operands, {equation}); }
NDArray tensormmul(const NDArray& x, const NDArray& y, IntSpan x_axes, IntSpan y_axes) {
  return tensormmul_op({x, y}, {x_axes, y_axes});
}
NDArray cross(const NDArray& x, const NDArray& y) { return cross_op({x, y}); }

}  // namespace ndops
