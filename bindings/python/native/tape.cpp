#include <memory>

#include "lists.h"

namespace ndops_python {
namespace {

class Tape {
 public:
  Tape() {
    ndops_tape* tape = nullptr;
    check(ndops_tape_create(&tape));
    tape_.reset(tape, ndops_tape_release);
  }

  /// A traceback may keep the object alive, and so its arrays unwritable, long after its use.
  void close() { tape_.reset(); }

  Array watch(const Array& array) const {
    const std::shared_ptr<ndops_tape> tape = opened();
    return result_of(true, [&](ndops_array** watched) { return ndops_tape_watch(tape.get(), array.get(), watched); });
  }

  nb::list gradients(nb::handle targets, nb::handle sources, nb::handle incoming) const {
    const std::shared_ptr<ndops_tape> tape = opened();
    const Handles of(targets);
    const Handles by(sources);
    const Handles weights(incoming);
    if (!incoming.is_none() && weights.size() != of.size()) {
      refuse("got " + std::to_string(of.size()) + " targets but " + std::to_string(weights.size()) +
             " incoming gradients");
    }
    const List results = list_from(false, [&](ndops_list** gradients) {
      return ndops_tape_gradients(tape.get(), of.data(), weights.size() > 0 ? weights.data() : nullptr, of.size(),
                                  by.data(), by.size(), gradients);
    });
    return python_list(results.get());
  }

 private:
  /// A call holds its own reference, since another thread may close the tape meanwhile.
  std::shared_ptr<ndops_tape> opened() const {
    if (tape_ == nullptr) refuse("the gradient tape is closed; call watch and gradient inside its with block");
    return tape_;
  }

  std::shared_ptr<ndops_tape> tape_;
};

}  // namespace

void define_tape(nb::module_& module) {
  nb::class_<Tape>(module, "Tape", nb::is_final())
      .def(nb::init<>())
      .def("close", &Tape::close)
      .def("watch", &Tape::watch, nb::arg("array"))
      .def("gradients", &Tape::gradients, nb::arg("targets"), nb::arg("sources"), nb::arg("incoming").none());
}

}  // namespace ndops_python
