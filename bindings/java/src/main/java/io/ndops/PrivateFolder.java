package io.ndops;

import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.FileAlreadyExistsException;
import java.nio.file.Files;
import java.nio.file.LinkOption;
import java.nio.file.Path;
import java.nio.file.attribute.FileAttribute;
import java.nio.file.attribute.PosixFilePermissions;

/** A folder in which no other user can put a library for this process to load. */
final class PrivateFolder {
  private static final int WRITABLE_BY_OTHERS = 0022;
  private static final int STICKY = 01000;
  private static final FileAttribute<?> OWNER_ONLY =
      PosixFilePermissions.asFileAttribute(PosixFilePermissions.fromString("rwx------"));

  private PrivateFolder() {}

  /**
   * Makes or finds {@code parent/name-UID}. Unless the parent is trusted, it also checks that no other user could put
   * another folder in its place.
   */
  static Path open(Path parent, String name, boolean trustParent) throws IOException {
    if (!Files.isDirectory(parent)) Files.createDirectories(parent, OWNER_ONLY);
    Path real = parent.toRealPath();
    int user = userId(real);
    if (!trustParent) checkAncestors(real, user);
    Path folder = real.resolve(name + "-" + Integer.toUnsignedString(user));
    try {
      if (!Files.exists(folder, LinkOption.NOFOLLOW_LINKS)) Files.createDirectory(folder, OWNER_ONLY);
    } catch (FileAlreadyExistsException raced) {
      // Whoever made it, it is checked below.
    }
    if (!Files.isDirectory(folder, LinkOption.NOFOLLOW_LINKS)) throw new IOException(folder + " isn't a plain folder");
    if (attribute(folder, "uid") != user) throw new IOException(folder + " belongs to another user");
    if ((attribute(folder, "mode") & WRITABLE_BY_OTHERS) != 0) {
      throw new IOException("other users can write to " + folder);
    }
    return folder;
  }

  private static void checkAncestors(Path start, int user) throws IOException {
    // In a user namespace, the administrator's files may show under any number.
    int administrator = attribute(start.getRoot(), "uid");
    for (Path folder = start; folder != null; folder = folder.getParent()) {
      int owner = attribute(folder, "uid");
      if (owner != user && owner != 0 && owner != administrator) {
        throw new IOException(folder + " belongs to another user");
      }
      int mode = attribute(folder, "mode");
      if ((mode & WRITABLE_BY_OTHERS) != 0 && (mode & STICKY) == 0) {
        throw new IOException("other users can replace what is in " + folder);
      }
    }
  }

  /** The user's name won't do: a container's user often has none. */
  private static int userId(Path writable) throws IOException {
    Path status = Path.of("/proc/self/status");
    if (Files.isReadable(status)) {
      for (String line : Files.readAllLines(status, StandardCharsets.ISO_8859_1)) {
        if (line.startsWith("Uid:")) return Integer.parseUnsignedInt(line.split("\t")[2]);
      }
    }
    Path probe = Files.createTempFile(writable, "ndops", ".owner");
    try {
      return attribute(probe, "uid");
    } finally {
      Files.delete(probe);
    }
  }

  private static int attribute(Path path, String name) throws IOException {
    return (Integer) Files.getAttribute(path, "unix:" + name, LinkOption.NOFOLLOW_LINKS);
  }
}
