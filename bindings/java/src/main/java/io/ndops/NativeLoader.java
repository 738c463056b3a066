package io.ndops;

import java.io.IOException;
import java.nio.file.AccessDeniedException;
import java.nio.file.FileAlreadyExistsException;
import java.nio.file.FileSystemException;
import java.nio.file.Files;
import java.nio.file.InvalidPathException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** Chooses a folder for the native libraries, loads them from it, and explains what went wrong. */
final class NativeLoader {
  private static final String PROPERTY = "ndops.native.dir";
  private static final String VARIABLE = "NDOPS_NATIVE_DIR";
  private static final String JNI_LIBRARY = "libndops_jni.so";

  private NativeLoader() {}

  static void load() {
    NativeBundle bundle;
    try {
      bundle = NativeBundle.read();
    } catch (IOException e) {
      throw failure(e.getMessage(), e);
    }
    if (!bundle.platform().equals(platform())) {
      throw failure("this jar was built for " + bundle.platform() + ", but this JVM runs on " + platform(), null);
    }
    String chosen = System.getProperty(PROPERTY, "");
    if (chosen.isEmpty()) chosen = System.getenv().getOrDefault(VARIABLE, "");
    List<String> faults = new ArrayList<>();
    Throwable cause = null;
    for (String parent : chosen.isEmpty() ? defaultParents() : List.of(chosen)) {
      try {
        loadFrom(PrivateFolder.open(Path.of(parent), "ndops-" + bundle.digest(), !chosen.isEmpty()), bundle);
        return;
      } catch (IOException | InvalidPathException e) {
        faults.add(parent + ": " + explainFolder(e));
        cause = e;
      } catch (UnsatisfiedLinkError e) {
        String message = String.valueOf(e.getMessage());
        if (!isNoexec(message)) throw failure(explainLink(message), e);
        faults.add(parent + ": " + explainLink(message));
        cause = e;
      }
    }
    throw failure("no folder will do (" + String.join("; ", faults) + "). Set the system property " + PROPERTY
        + " or the environment variable " + VARIABLE + " to a writable folder that isn't mounted noexec", cause);
  }

  static NdopsException failure(String reason, Throwable cause) {
    return new NdopsException(NdopsException.Code.LOAD_ERROR, "ndops can't load its native library: " + reason, cause);
  }

  private static String platform() {
    return (System.getProperty("os.name") + "-" + System.getProperty("os.arch")).toLowerCase(Locale.ROOT);
  }

  private static List<String> defaultParents() {
    List<String> parents = new ArrayList<>();
    String cache = System.getenv().getOrDefault("XDG_CACHE_HOME", "");
    if (cache.startsWith("/")) parents.add(cache + "/ndops/java");
    // A user without an entry in the password file has the home "?".
    String home = System.getProperty("user.home", "");
    if (home.startsWith("/") && isFolder(home)) parents.add(home + "/.cache/ndops/java");
    parents.add(System.getProperty("java.io.tmpdir", "/tmp"));
    if (isFolder("/var/tmp")) parents.add("/var/tmp");
    return parents;
  }

  private static boolean isFolder(String path) {
    try {
      return Files.isDirectory(Path.of(path));
    } catch (InvalidPathException e) {
      return false;
    }
  }

  /** The JVM gives a library file to one class loader only, so each further one loads a copy of the small JNI part. */
  private static void loadFrom(Path folder, NativeBundle bundle) throws IOException {
    bundle.unpack(folder);
    Path file = folder.resolve(JNI_LIBRARY);
    for (int copy = 2; ; copy++) {
      try {
        System.load(file.toString());
        return;
      } catch (UnsatisfiedLinkError e) {
        if (!String.valueOf(e.getMessage()).contains("in another classloader")) throw e;
      }
      file = folder.resolve(JNI_LIBRARY + "." + copy);
      bundle.unpack(JNI_LIBRARY, file);
    }
  }

  private static String explainFolder(Exception e) {
    if (e instanceof AccessDeniedException denied) return "this user can't write " + denied.getFile();
    if (e instanceof FileAlreadyExistsException exists) return exists.getFile() + " isn't a folder";
    return e instanceof FileSystemException other && other.getReason() == null ? e.toString() : e.getMessage();
  }

  private static boolean isNoexec(String message) {
    return message.contains("failed to map segment");
  }

  /** Says what the dynamic linker's message means, and quotes it. */
  static String explainLink(String message) {
    String quoted = " (" + message + ")";
    if (isNoexec(message)) return "code can't be run from there, so it is probably mounted noexec" + quoted;
    Matcher glibc = Pattern.compile("version .GLIBC_([0-9.]+)' not found").matcher(message);
    if (glibc.find()) return "this system's glibc is too old, as it lacks version " + glibc.group(1) + quoted;
    Matcher runtime = Pattern.compile("([^\\s:]+): version .(\\S+)' not found").matcher(message);
    if (runtime.find()) {
      return "this process uses " + runtime.group(1) + ", which is too old, as it lacks " + runtime.group(2) + quoted;
    }
    if (message.contains("Error loading shared library") || message.contains("Error relocating")) {
      return "it needs glibc, and this system seems to have musl" + quoted;
    }
    Matcher missing = Pattern.compile("([^\\s:]+): cannot open shared object file").matcher(message);
    return missing.find() ? "the library " + missing.group(1) + " is missing" + quoted : message;
  }
}
