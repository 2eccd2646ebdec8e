//! Links the command at a fixed address on Linux, as Go links kubectl and kustomize.
//!
//! The `cel` crate brings a megabyte of time zone tables, and relocating them took a third of a small render.

fn main() {
    let target = |key: &str| std::env::var(format!("CARGO_CFG_TARGET_{key}")).unwrap_or_default();
    if target("OS") == "linux" && target("ENV") == "gnu" && !target("FEATURE").contains("crt-static") {
        println!("cargo::rustc-link-arg-bins=-no-pie");
    }
    println!("cargo::rerun-if-changed=build.rs");
}
