# shellcheck shell=bash source-path=SCRIPTDIR
# The jar runs as an ordinary user in a root that holds only glibc and a JRE.
source "$(dirname "$0")/../common.sh"

is_on NDOPS_BUILD_JAVA || skip "the build has NDOPS_BUILD_JAVA off"
need javac jar jlink
compile_java

# The JRE brings a few libraries of its own, which mustn't hide a gap in the jar.
mkdir contents
(cd contents && jar --extract --file "$jar")
expect_self_contained "$PWD/contents"

mkdir -p root/{app,tmp}
jlink --add-modules java.base --output root/jre
glibc='/(ld-linux[^/]*|lib(c|m|mvec|dl|rt|pthread))\.so'
for library in $(for file in root/jre/lib/{,server/}*.so; do libraries_of "$file"; done | sort -u); do
  if [[ $library =~ $glibc ]]; then
    cp -L --parents "$library" root
  elif [[ $library == /* && $library != "$PWD"/* ]]; then
    cp -L "$library" root/jre/lib
  fi
done
cp -L --parents "$(readelf -l root/jre/bin/java | sed -n 's/.*interpreter: \(.*\)]/\1/p')" root
cp -r "$jar" classes "$graph" "$images" root/app
chmod -R a+rX root
chmod 1777 root/tmp

user=65534
if ((EUID == 0)) && chroot root "$(cd root && find . -name 'ld-linux*' -print -quit)" --version >/dev/null; then
  enter=(chroot "--userspec=$user:$user" --groups= root)
  note "in a chroot, as user $user"
elif unshare --map-user=$user --map-group=$user --root=/ true; then
  enter=(unshare "--map-user=$user" "--map-group=$user" --root=root)
  note "in a user namespace, as user $user"
else
  skip "its libraries are complete, but neither chroot nor a user namespace is allowed here"
fi

# Without /proc, the loader can't tell where the java program is.
expect_results "$expected" env -i LD_LIBRARY_PATH=/jre/lib "$(command -v "${enter[0]}")" "${enter[@]:1}" \
  /jre/bin/java -cp /app/ndops.jar:/app/classes RunGraph /app/digits.ndg images /app/images.npy
