package io.ndops.build;

import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.MessageDigest;
import java.security.NoSuchAlgorithmException;
import java.util.ArrayList;
import java.util.HexFormat;
import java.util.List;
import java.util.Locale;
import java.util.stream.Stream;
import java.util.zip.CRC32;

/** Lays the native libraries out as the jar carries them, with the list that {@code NativeBundle} reads. */
final class StageLibraries {
  private static final int DIGEST_BYTES = 12;

  private StageLibraries() {}

  /** Takes the folder of the runtime's libraries, the JNI library, and the root of the jar's files. */
  public static void main(String[] args) throws IOException, NoSuchAlgorithmException {
    List<Path> libraries = new ArrayList<>();
    try (Stream<Path> files = Files.list(Path.of(args[0]))) {
      files.filter(Files::isRegularFile).sorted().forEach(libraries::add);
    }
    libraries.add(Path.of(args[1]));
    Path folder = Files.createDirectories(Path.of(args[2], "io", "ndops", "native"));

    MessageDigest digest = MessageDigest.getInstance("SHA-256");
    List<String> lines = new ArrayList<>();
    for (Path library : libraries) {
      byte[] bytes = Files.readAllBytes(library);
      CRC32 crc = new CRC32();
      crc.update(bytes);
      String line = bytes.length + " " + crc.getValue() + " " + library.getFileName();
      lines.add(line);
      digest.update(line.getBytes(StandardCharsets.UTF_8));
      digest.update(bytes);
      Files.write(folder.resolve(library.getFileName()), bytes);
    }
    lines.add(0, (System.getProperty("os.name") + "-" + System.getProperty("os.arch")).toLowerCase(Locale.ROOT));
    lines.add(1, HexFormat.of().formatHex(digest.digest(), 0, DIGEST_BYTES));
    Files.write(folder.resolve("contents.txt"), lines);
  }
}
