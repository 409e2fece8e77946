//! Includes, and files as people save them.

use std::fs;
use std::path::Path;

use gpu_graph_core::opencl_c::{self, Error, Program, Request, Source};

use crate::{read, summary};

/// Reads the first of `files`.
pub fn read_files<T: AsRef<[u8]>>(files: &[(&str, T)], options: &str) -> Result<Program, Error> {
    let root = tempfile::tempdir().unwrap();
    for (name, bytes) in files {
        let path = root.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, bytes).unwrap();
    }
    let source = Source::File(Path::new(files[0].0));
    opencl_c::read(&Request { source, root: root.path(), options, constants: &[] })
}

/// The summary, which the embedded text must give too, with the files gone.
fn embedded_summary<T: AsRef<[u8]>>(files: &[(&str, T)], options: &str) -> String {
    let program = read_files(files, options).unwrap();
    assert_eq!(summary(&read(&program.text)), summary(&program), "embedded:\n{}", program.text);
    summary(&program)
}

#[test]
fn includes_are_found_beside_the_file_in_folders_and_through_macros() {
    let files = [
        (
            "cl/main.cl",
            "#include \"sub\\near.h\"\n#include <far.h>\n#define NAME(x) #x\n#include NAME(made.h)
             kernel void k(A a, B b, C c, D d) {}",
        ),
        ("cl/sub/near.h", "#include \"../up.h\"\ntypedef char A;"),
        ("cl/up.h", "typedef short B;"),
        ("my headers/far.h", "typedef int C;"),
        ("cl/made.h", "typedef long D;"),
    ];
    assert_eq!(embedded_summary(&files, "-I \"my headers\""), "k(char, short, int, long)");
    assert_eq!(read_files(&files, "-I\"my headers\"").unwrap().files.len(), 5);
}

#[test]
fn guards_and_pragma_once_end_a_cycle() {
    let files = [
        (
            "main.cl",
            "#include \"a.h\"\n#include \"b.h\"\n#include \"./a.h\"\nkernel void k(A a, B b) {}",
        ),
        ("a.h", "#pragma once\n#include \"b.h\"\ntypedef int A;\nkernel void from_a() {}"),
        ("b.h", "#ifndef __B_H__\n#define __B_H__\n#include \"a.h\"\ntypedef char B;\n#endif"),
    ];
    assert_eq!(embedded_summary(&files, ""), "from_a() k(int, char)");
}

#[test]
fn a_header_may_be_included_twice_with_other_macros() {
    let files = [
        ("main.cl", "#define T int\n#include \"k.h\"\n#undef T\n#define T float\n#include \"k.h\""),
        ("k.h", "#define P(a, b) a##b\n#define J(a, b) P(a, b)\nkernel void J(k_, T)(T x) {}"),
    ];
    assert_eq!(embedded_summary(&files, ""), "k_int(int) k_float(float)");
}

#[test]
fn the_device_may_choose_the_header() {
    let main = "#ifdef cl_khr_fp64\n#define H \"wide.h\"\n#else\n#define H \"narrow.h\"\n#endif\n#include H";
    let files = [
        ("main.cl", main),
        ("wide.h", "kernel void wide() {}"),
        ("narrow.h", "kernel void narrow() {}"),
    ];
    assert_eq!(embedded_summary(&files, ""), "narrow() wide()");
    let text = read_files(&files, "").unwrap().text;
    assert_eq!(summary(&read(&format!("#define cl_khr_fp64 1\n{text}"))), "wide()");
}

#[test]
fn every_way_of_saving_gives_the_same_program() {
    let clean = "// Größe\n#define T \\\n  float\nkernel void k(global T *x) { *x = 1; }\n";
    let utf16 = |bom: &str, unit: fn(u16) -> [u8; 2]| {
        format!("{bom}{clean}").encode_utf16().flat_map(unit).collect::<Vec<_>>()
    };
    let variants = [
        clean.replace('\n', "\r\n").into_bytes(),
        clean.replace('\n', "\r").into_bytes(),
        format!("\u{feff}{clean}").into_bytes(),
        format!("{clean}\u{1a}").into_bytes(),
        clean.trim_end().into(),
        clean.chars().map(|character| character as u8).collect(),
        utf16("\u{feff}", u16::to_le_bytes),
        utf16("\u{feff}", u16::to_be_bytes),
        utf16("", u16::to_le_bytes),
    ];
    let name = "mes noyaux/é.cl";
    let expected = read_files(&[(name, clean)], "").unwrap();
    assert_eq!(summary(&expected), "k(writes float)");
    for bytes in variants {
        assert_eq!(read_files(&[(name, bytes)], "").unwrap().text, expected.text);
    }
}

#[test]
fn an_unreadable_file_is_named_with_the_cause() {
    let error = |bytes: &[u8]| read_files(&[("a.cl", bytes)], "").unwrap_err().to_string();
    assert_eq!(
        error(b"\x7fELF\0\0\x01"),
        "cannot read `a.cl`: it holds NUL bytes, so it is not text"
    );
    assert!(error(b"\xff\xfek\0e").contains("UTF-16"));
    assert_eq!(
        error(b"\n#include \"gone.h\""),
        "a.cl:2: cannot find `gone.h` in `.`; add its folder with `-I` in `options`"
    );
}

#[test]
fn a_guarded_header_is_embedded_once() {
    let guards = [
        ("#ifndef H\n#define H", "#endif"),
        ("#if !defined(__H__)\n#define __H__", "#endif // H"),
        ("#pragma once", ""),
    ];
    for (start, end) in guards {
        let header = format!("/* A licence. */\n{start}\ntypedef int Marker;\n{end}\n");
        let main = "#include \"h.h\"\n".repeat(50) + "kernel void k(Marker m) {}";
        let files = [("main.cl", main), ("h.h", header)];
        assert_eq!(read_files(&files, "").unwrap().text.matches("typedef").count(), 1);
        assert_eq!(embedded_summary(&files, ""), "k(int)");
    }
}

#[test]
fn a_guarded_header_is_embedded_wherever_some_device_reads_it() {
    let main = "#ifdef cl_khr_fp64\n#include \"h.h\"\n#endif\n#include \"h.h\"\n#include \"h.h\"
                #undef H\n#include \"h.h\"\nkernel void k(Marker m) {}";
    let files = [("main.cl", main), ("h.h", "#ifndef H\n#define H\ntypedef int Marker;\n#endif")];
    assert_eq!(read_files(&files, "").unwrap().text.matches("typedef").count(), 3);
    assert_eq!(embedded_summary(&files, ""), "k(int)");
}
