package io.ndops;

import static org.junit.jupiter.api.Assertions.assertEquals;

import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import javax.tools.ToolProvider;

/** Compiles source text against the jar, for tests of generated code and of the documentation. */
public final class Compiled {
  private Compiled() {}

  /** Fails with the compiler's messages if there is an error or a warning. */
  public static void compile(Path folder, String className, String source, String... options) throws IOException {
    Path file = Files.writeString(folder.resolve(className + ".java"), source);
    List<String> arguments = new ArrayList<>(List.of("-Xlint:all", "-Werror", "-encoding", "UTF-8", "-proc:none",
        "-cp", System.getProperty("ndops.test.jar"), "-d", folder.toString(), file.toString()));
    arguments.addAll(List.of(options));
    ByteArrayOutputStream messages = new ByteArrayOutputStream();
    int status = ToolProvider.getSystemJavaCompiler().run(null, messages, messages, arguments.toArray(String[]::new));
    assertEquals(0, status, messages.toString(StandardCharsets.UTF_8));
  }
}
