//! The manual is true: its examples run, its links lead somewhere, and its references are complete.
//!
//! A `console` block holds `$ ` lines and what they print, with `...` for any lines and `[..]` for any text.
//! A `shell-session` block is the same, but needs the real tools.

mod common;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Command;

use common::{Scratch, checkout, documents, offline, path_with_precast, run};
use regex::Regex;

fn files(folder: &str, extension: &str) -> Vec<(PathBuf, String)> {
    let paths = walkdir::WalkDir::new(checkout(folder)).sort_by_file_name().into_iter().flatten();
    let paths =
        paths.map(walkdir::DirEntry::into_path).filter(|path| path.extension().is_some_and(|it| it == extension));
    paths.map(|path| (path.clone(), std::fs::read_to_string(path).unwrap())).collect()
}

fn pages() -> Vec<(PathBuf, String)> {
    [files("README.md", "md"), files("docs", "md")].concat()
}

fn page(name: &str) -> String {
    std::fs::read_to_string(checkout("docs").join(name)).unwrap()
}

/// The last group of each match.
fn found(pattern: &str, text: &str) -> Vec<String> {
    Regex::new(pattern).unwrap().captures_iter(text).map(|groups| groups[groups.len() - 1].to_owned()).collect()
}

fn blocks(language: &str, page: &str) -> Vec<String> {
    found(&format!(r"(?ms)^```{language}\n(.*?)^```$"), page)
}

/// Runs each page's examples in order, in a copy of the checkout of its own.
fn run_examples(language: &str, shell: fn() -> Command) {
    let mut count = 0;
    for (path, text) in pages() {
        let (scratch, home) =
            (Scratch::new(&[]), Scratch::new(&[(".gitconfig", "[user]\nname = a\nemail = a@example.com")]));
        run(Command::new("cp").arg("-R").args(["examples", "hosts"].map(checkout)).arg(scratch.path("")), "").ok();
        let session = format!("\n{}", blocks(language, &text).concat());
        for example in session.split("\n$ ").skip(1) {
            let (line, expected) = example.split_once('\n').unwrap_or((example, ""));
            let mut command = shell();
            command.args(["-c", &format!("exec 2>&1; {line}")]).current_dir(scratch.path(""));
            command.env("PATH", path_with_precast()).env("HOME", home.path("")).env("SOURCE_DATE_EPOCH", "1800000000");
            let printed = run(command.env_remove("XDG_CACHE_HOME"), "").stdout;
            println!("{}: {line}", path.display());
            let lines = |text: &str| text.trim_end().to_owned() + "\n";
            snapbox::Assert::new().normalize_paths(false).eq(lines(&printed), lines(expected));
            count += 1;
        }
    }
    assert!(count > 5);
}

#[test]
fn the_examples_print_what_the_pages_show() {
    run_examples("console", || Command::new("bash"));
}

#[test]
#[ignore = "needs kustomize, kubectl, Helm 3 and 4, and pre-commit"]
fn the_examples_with_real_tools_print_what_the_pages_show() {
    run_examples("shell-session", || offline("bash"));
}

#[test]
fn the_configs_on_the_pages_render() {
    let scratch = Scratch::copy_of("examples/platform");
    let pages = ["config.md", "labels-and-patches.md"].map(page).concat();
    let configs = blocks("yaml", &pages);
    assert_eq!(configs.len(), 3);
    for config in configs {
        let head = if config.starts_with("spec:") { "apiVersion: precast/v1\nkind: Render\n" } else { "" };
        scratch.write("precast.yaml", head.to_owned() + &config);
        let changes = scratch.precast(&["diff", "--exclude", "policies"]).ok();
        assert!(changes.contains("at precast.yaml:"), "{config}");
    }
}

#[test]
fn every_link_leads_to_a_file_and_heading() {
    let anchor = |heading: &String| {
        heading.to_lowercase().replace(' ', "-").replace(|c: char| !c.is_alphanumeric() && c != '-', "")
    };
    for (path, text) in pages() {
        for link in found(r"\]\(([^):]+)\)", &text) {
            let (file, heading) = link.split_once('#').unwrap_or((&link, ""));
            let target = if file.is_empty() { path.clone() } else { path.with_file_name(Path::new(file)) };
            let headings = || found(r"(?m)^#+ (.*)", &std::fs::read_to_string(&target).unwrap());
            let leads_there =
                target.exists() && (heading.is_empty() || headings().iter().any(|it| anchor(it) == heading));
            assert!(leads_there, "{}: {link}", path.display());
        }
    }
    let readme = std::fs::read_to_string(checkout("README.md")).unwrap();
    for (path, _) in files("docs", "md") {
        assert!(readme.contains(&format!("(docs/{})", path.file_name().unwrap().display())), "{}", path.display());
    }
}

#[test]
fn the_listed_diagnostic_codes_are_those_of_the_source() {
    let source: String = files("src", "rs").into_iter().map(|(_, text)| text).collect();
    let used = found(r#"(?:Diagnostic::(?:error|warning|note)\(\s*|code: )"([a-z-]+)""#, &source);
    let listed = found(r"(?m)^\| `([a-z-]+)` \|", &page("diagnostics.md"));
    assert_eq!(BTreeSet::from_iter(listed), BTreeSet::from_iter(used));
}

#[test]
fn every_flag_and_config_key_is_in_the_reference() {
    let scratch = Scratch::new(&[]);
    let flags = ["commands.md", "testing-policies.md"].map(page).concat();
    let commands = found(r"(?m)^  ([a-z]+)  ", &scratch.precast(&["--help"]).ok());
    assert!(commands.len() > 9);
    for command in commands.iter().filter(|command| *command != "help") {
        assert!(flags.contains(&format!("`precast {command}")), "{command}");
        for flag in found(r"(?m)^ +(?:-., )?(--[a-z-]+)", &scratch.precast(&[command, "--help"]).ok()) {
            assert!(flags.contains(&format!("`{flag}")), "{command} {flag}");
        }
    }
    let keys = ["config.md", "pod-security.md"].map(page).concat();
    let schema = documents(&scratch.precast(&["schema"]).ok()).remove(0);
    let sections = schema["definitions"].entries().map(|(_, section)| section).chain([&schema]);
    let named: Vec<_> = sections.flat_map(|section| section["properties"].entries()).map(|(key, _)| key).collect();
    assert!(named.len() > 40);
    named.iter().for_each(|key| assert!(keys.contains(&format!("`{key}`")), "{key}"));
}
