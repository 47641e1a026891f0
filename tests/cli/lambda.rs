//! `pack --lambda`. The cluster tests unzip what it writes, and run it.

use std::{fs, io::Read};

use crate::support::*;

pub const X86_64: u16 = 62;
pub const AARCH64: u16 = 183;
const RISC_V: u16 = 243;
pub const PT_LOAD: u32 = 1;
const PT_DYNAMIC: u32 = 2;
pub const PT_INTERP: u32 = 3;
const NAMESPACE: &str = "{apiVersion: v1, kind: Namespace, metadata: {name: a}}";

/// A 64-bit ELF file with one segment, laid out as the System V ABI describes.
pub fn elf(machine: u16, segment_type: u32, content: &[u8]) -> Vec<u8> {
    let mut file = vec![0; 64 + 56];
    let mut put = |at: usize, bytes: &[u8]| file[at..at + bytes.len()].copy_from_slice(bytes);
    put(0, b"\x7fELF\x02\x01\x01");
    put(16, &[3]);
    put(18, &machine.to_le_bytes());
    put(32, &[64]);
    put(54, &[56, 0, 1]);
    put(64, &segment_type.to_le_bytes());
    put(64 + 8, &[120]);
    put(64 + 32, &content.len().to_le_bytes());
    [file.as_slice(), content].concat()
}

fn entries(zip: &[u8]) -> Vec<(String, u32, Vec<u8>)> {
    let archive = rawzip::ZipArchive::from_slice(zip).unwrap();
    let (mut headers, mut found) = (archive.entries(), Vec::new());
    while let Some(header) = headers.next_entry().unwrap() {
        let (entry, mut bytes) = (archive.get_entry(header.wayfinder()).unwrap(), Vec::new());
        let inflated = flate2::bufread::DeflateDecoder::new(entry.data());
        entry.verifying_reader(inflated).read_to_end(&mut bytes).unwrap();
        let name = String::from_utf8_lossy(header.file_path().as_bytes()).into_owned();
        found.push((name, header.external_attributes() >> 16, bytes));
    }
    found
}

#[test]
fn the_zip_file_is_reproducible_and_anyone_may_run_what_it_holds() {
    let (bundle, out) = (folder(&[("a.yaml", NAMESPACE)]), folder(&[]));
    let (zip, plain) = (out.join("function.zip"), out.join("plain.pack"));
    let pack = |binary: &str| cluster_init(&["pack", bundle.path(), &zip, "--lambda", "--binary", binary]);
    let digest =
        &cluster_init(&["pack", bundle.path(), &plain, "-o", "json"]).run().success().json()["digest"];

    let binary = elf(AARCH64, PT_LOAD, b"CLUSTER_INIT_BUNDLE");
    let packed = pack(&out.write("arm", &binary)).args(["-o", "json"]).run().success();
    let (facts, first) = (packed.never_shows("does not look like").json(), fs::read(&zip).unwrap());
    assert_eq!((facts["architecture"].as_str(), &facts["digest"]), (Some("arm64"), digest));
    assert_eq!(facts["bytes"], first.len());
    let expected = [
        ("bootstrap".into(), 0o100_755, binary.clone()),
        ("bundle.pack".into(), 0o100_644, fs::read(&plain).unwrap()),
    ];
    assert_eq!(entries(&first), expected);

    let copy = out.write("elsewhere/copy", &binary);
    fs::File::open(&copy).unwrap().set_modified(std::time::UNIX_EPOCH).unwrap();
    pack(&copy).env("TZ", "Asia/Tokyo").run().success().stdout_has("for Lambda on arm64");
    assert_eq!(fs::read(&zip).unwrap(), first);

    let other = pack(&out.write("other", elf(X86_64, PT_LOAD, b"another program"))).run().success();
    other.stdout_has("for Lambda on x86_64").stderr_has("does not look like cluster-init");

    let over_a_pack = cluster_init(&["pack", bundle.path(), &plain, "--lambda", "--binary", &copy]).run();
    over_a_pack.exits(2).stderr_has("it exists, and is not a zip file");
}

#[test]
fn a_binary_that_would_not_start_on_lambda_is_refused() {
    let (bundle, out) = (folder(&[("a.yaml", NAMESPACE)]), folder(&[]));
    let zip = out.join("function.zip");
    let pack = || cluster_init(&["pack", bundle.path(), &zip]);
    let good = elf(X86_64, PT_LOAD, b"code");
    let changed = |at: usize, byte: u8| [&good[..at], &[byte], &good[at + 1..]].concat();
    let needs_a_library = [1u64.to_le_bytes(), [0; 8]].concat();
    for (binary, why) in [
        (elf(X86_64, PT_INTERP, b"/lib64/ld-linux-x86-64.so.2\0"), "is dynamically linked"),
        (elf(X86_64, PT_DYNAMIC, &needs_a_library), "is dynamically linked"),
        (b"\xcf\xfa\xed\xfe\x0c\0\0\x01".to_vec(), "is a macOS program"),
        (b"#!/bin/sh\n".to_vec(), "is not a Linux program"),
        (Vec::new(), "is not a Linux program"),
        // These two are FreeBSD's ABI and a 32-bit class.
        (changed(7, 9), "is not a Linux program"),
        (changed(4, 1), "a processor that Lambda does not have"),
        (elf(RISC_V, PT_LOAD, b"code"), "a processor that Lambda does not have"),
        (good[..5].to_vec(), "is damaged"),
        (good[..100].to_vec(), "is damaged"),
        (good[..good.len() - 1].to_vec(), "is damaged"),
    ] {
        let refused = pack().args(["--lambda", "--binary", &out.write("binary", binary)]).run().exits(2);
        refused.stderr_has(why).stderr_has("cluster-init-linux-amd64");
    }
    pack().args(["--lambda", "--binary", out.path()]).run().exits(2).stderr_has("not a regular file");
    pack().args(["--binary", &out.write("binary", &good)]).run().exits(2).stderr_has("--lambda");
    assert!(!fs::exists(&zip).unwrap());
}

#[test]
#[cfg(target_os = "macos")]
fn on_a_mac_the_default_binary_is_refused() {
    let (bundle, out) = (folder(&[("a.yaml", NAMESPACE)]), folder(&[]));
    let refused =
        cluster_init(&["pack", bundle.path(), &out.join("function.zip"), "--lambda"]).run().exits(2);
    refused.stderr_has("is a macOS program").stderr_has("--binary");
}
