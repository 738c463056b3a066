package io.ndops.build;

import io.ndops.Op;
import io.ndops.OpSchema;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;

/** Writes the class {@code Ops} from the registry. */
final class GenerateOps {
  private GenerateOps() {}

  /** Takes the path of the file to write. */
  public static void main(String[] args) throws IOException {
    Path file = Path.of(args[0]);
    Files.createDirectories(file.getParent());
    Files.writeString(file, source("Ops", Op.list().stream().map(Op::schema).toList()));
  }

  static String source(String className, List<OpSchema> ops) {
    StringBuilder out = new StringBuilder("""
        // Generated from the registry of ops.

        package io.ndops;

        /**
         * A typed method for each op. It takes the op's arrays, where the last optional ones may be left out, then its
         * required arguments, and then either up to two of its optional arguments or its options.
         */
        public final class %s {
          private %1$s() {}
        """.formatted(className));
    Names methods = new Names("the ops");
    for (OpSchema op : ops) {
      methods.claim(Names.method(op.name()), op.name());
      new OpWriter(op, out).write();
    }
    return out.append("}\n").toString();
  }
}
