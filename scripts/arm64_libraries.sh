# Debian's arm64 builds of the libraries, for the scripts that source this after common.sh.

arm64_root=$PWD/build-aarch64/sysroot

# Only what is linked. The packages that these depend on come to gigabytes. The patterns are apt's,
# for names that hold a version.
arm64_packages=(
    libcmocka-dev libcmocka0 libdeflate-dev libdeflate0 libgsl-dev libhdf5-dev libjson-c-dev libjson-c5
    liblapacke-dev libopenblas-serial-dev libpopt-dev libpopt0 libsleef-dev libsleef3
    libsuitesparse-dev libxxhash-dev libxxhash0 rapidjson-dev zlib1g zlib1g-dev
    '?name(^libhdf5-[hl-]*[0-9])?version(.)' '?name(^libsundials-)?version(.)'
)

# Some of them cannot be installed beside their x86-64 builds, so apt gets lists of its own and the
# packages are only unpacked.
unpack_arm64_libraries() {
    local record=$arm64_root/packages downloads=$PWD/build-aarch64/downloads package
    [ "$(cat "$record" 2>/dev/null)" != "${arm64_packages[*]}" ] || return 0
    rm -rf "$arm64_root" "$downloads"
    mkdir -p "$downloads/lists/partial"
    local apt=(
        apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64
        -o "Dir::State::Lists=$downloads/lists" -o Dir::State::Status=/dev/null
        -o "Dir::Cache=$downloads"
    )
    "${apt[@]}" update
    (cd "$downloads" && "${apt[@]}" download "${arm64_packages[@]}")
    for package in "$downloads"/*.deb; do
        dpkg-deb --extract "$package" "$arm64_root"
    done
    rm -r "$downloads"
    # Installing would have made the first two links, and put the root where the third expects it.
    local libraries=$arm64_root/usr/lib/aarch64-linux-gnu
    ln -s blas-openblas.pc "$libraries/openblas-serial/pkgconfig/blas.pc"
    ln -s lapack-openblas.pc "$libraries/openblas-serial/pkgconfig/lapack.pc"
    find "$arm64_root" -name 'libz.so.1' -exec ln -sfr {} "$libraries/libz.so" ';'
    echo "${arm64_packages[*]}" >"$record"
}
