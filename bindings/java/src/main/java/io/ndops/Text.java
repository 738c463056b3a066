package io.ndops;

import java.io.ByteArrayOutputStream;
import java.nio.charset.StandardCharsets;
import java.nio.file.FileSystems;
import java.nio.file.Path;

/** Strings and paths as the bytes that C expects. JNI's own conversion isn't UTF-8 beyond the basic plane. */
final class Text {
  private Text() {}

  /** UTF-8, without a terminator. */
  static byte[] encode(String text) {
    for (int k = 0; k < text.length(); ) {
      int point = text.codePointAt(k);
      if (point == 0) {
        throw NdopsException.invalid("text can't hold a zero character, but '" + text.replace("\0", "\\0") + "' does");
      }
      if (point >= Character.MIN_SURROGATE && point <= Character.MAX_SURROGATE) {
        throw NdopsException.invalid("'" + text + "' has half a surrogate pair at position " + k);
      }
      k += Character.charCount(point);
    }
    return text.getBytes(StandardCharsets.UTF_8);
  }

  static String decode(byte[] bytes) {
    return new String(bytes, StandardCharsets.UTF_8);
  }

  /** The bytes that name the file. Its URI has them exactly, whereas its string depends on the locale. */
  static byte[] path(Path path) {
    if (path.getFileSystem() != FileSystems.getDefault()) {
      throw new NdopsException(NdopsException.Code.FILE_ERROR, path.toUri() + " isn't in the default file system");
    }
    String escaped = path.toUri().getRawPath();
    ByteArrayOutputStream bytes = new ByteArrayOutputStream();
    for (int k = 0; k < escaped.length(); k++) {
      if (escaped.charAt(k) == '%') {
        bytes.write(Integer.parseInt(escaped, k + 1, k + 3, 16));
        k += 2;
      } else {
        bytes.write(escaped.charAt(k));
      }
    }
    return bytes.toByteArray();
  }
}
