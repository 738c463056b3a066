package io.ndops;

import java.io.FileNotFoundException;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.nio.file.DirectoryStream;
import java.nio.file.Files;
import java.nio.file.LinkOption;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.List;
import java.util.zip.CRC32;

/**
 * The native libraries in the jar, and how they get into a folder. Each file appears there by a rename once it is
 * complete, so any number of JVMs may unpack at once without a lock, and one that is killed leaves no broken library.
 */
record NativeBundle(String platform, String digest, List<Library> libraries) {
  private static final String PARTIAL = ".partial";

  record Library(String name, long size, long crc) {}

  /** Reads the list that the build wrote: the platform, the digest, then a line for each library. */
  static NativeBundle read() throws IOException {
    List<String> lines;
    try (InputStream in = open("contents.txt")) {
      lines = Text.decode(in.readAllBytes()).lines().toList();
    }
    List<Library> libraries = new ArrayList<>();
    for (String line : lines.subList(2, lines.size())) {
      String[] fields = line.split(" ", 3);
      libraries.add(new Library(fields[2], Long.parseLong(fields[0]), Long.parseLong(fields[1])));
    }
    return new NativeBundle(lines.get(0), lines.get(1), libraries);
  }

  /** Writes the libraries that are missing or damaged, and touches nothing if none is. */
  void unpack(Path folder) throws IOException {
    for (Library library : libraries) unpack(library, folder.resolve(library.name()));
  }

  /** The same for one library, under any name. */
  void unpack(String name, Path file) throws IOException {
    for (Library library : libraries) {
      if (library.name().equals(name)) unpack(library, file);
    }
  }

  private static void unpack(Library library, Path file) throws IOException {
    if (isIntact(library, file)) return;
    removeAbandoned(file.getParent());
    Path partial = Files.createTempFile(file.getParent(), library.name(), PARTIAL);
    try {
      try (InputStream in = open(library.name()); OutputStream out = Files.newOutputStream(partial)) {
        in.transferTo(out);
      }
      if (!isIntact(library, partial)) throw new IOException("the jar's copy of " + library.name() + " is damaged");
      Files.move(partial, file, StandardCopyOption.ATOMIC_MOVE);
    } finally {
      Files.deleteIfExists(partial);
    }
  }

  /** A CRC is enough, as this looks for damage: the folder's permissions keep other users out. */
  private static boolean isIntact(Library library, Path file) throws IOException {
    if (!Files.isRegularFile(file, LinkOption.NOFOLLOW_LINKS) || !Files.isReadable(file)) return false;
    if (Files.size(file) != library.size()) return false;
    CRC32 crc = new CRC32();
    byte[] block = new byte[1 << 16];
    try (InputStream in = Files.newInputStream(file)) {
      for (int count = in.read(block); count >= 0; count = in.read(block)) crc.update(block, 0, count);
    }
    return crc.getValue() == library.crc();
  }

  private static void removeAbandoned(Path folder) throws IOException {
    Instant old = Instant.now().minus(Duration.ofHours(1));
    try (DirectoryStream<Path> files = Files.newDirectoryStream(folder, "*" + PARTIAL)) {
      for (Path file : files) {
        try {
          if (Files.getLastModifiedTime(file).toInstant().isBefore(old)) Files.delete(file);
        } catch (NoSuchFileException finished) {
          // Another JVM has just renamed or removed it.
        }
      }
    }
  }

  private static InputStream open(String name) throws IOException {
    InputStream in = NativeBundle.class.getResourceAsStream("native/" + name);
    if (in == null) throw new FileNotFoundException("the jar lacks io/ndops/native/" + name);
    return in;
  }
}
