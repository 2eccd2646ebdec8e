//! Values as kubectl reads them, and what an edit does to the text.

mod common;

use common::{Scratch, documents};
use precast::yaml::{self, Path, Value};
use precast::{Diagnostic, Source};

fn try_read(text: &str) -> Result<Value, String> {
    let mut diagnostics = Vec::new();
    let read = yaml::read(&Source::new("case", text).into(), &mut diagnostics);
    match diagnostics.into_iter().find(Diagnostic::is_error) {
        Some(error) => Err(error.to_string()),
        None => Ok(read.iter().map(|document| document.value().clone()).filter(|value| !value.is_null()).collect()),
    }
}

fn json(text: &str) -> Value {
    serde_json::from_str(text).unwrap()
}

#[test]
fn every_recorded_scalar_reads_as_in_kubectl() {
    let rows: Vec<Vec<&str>> =
        include_str!("../fixtures/yaml/scalars.tsv").lines().skip(1).map(|row| row.split('\t').collect()).collect();
    assert_eq!(rows.len(), 181);
    for row in rows {
        let read = try_read(&format!("value: {}\n", row[0]));
        match row[1] {
            "error" => assert!(read.is_err(), "{row:?}"),
            _ => assert_eq!(read.unwrap()[0]["value"], json(row[2]), "{row:?}"),
        }
        let written = yaml::to_yaml(&vec![Value::from(row[0])].into());
        assert_eq!(documents(&written)[0][0], row[0].into(), "{written}");
    }
}

#[test]
fn documents_read_as_in_kubectl() {
    for (text, expected) in [
        ("a: 1\n---  \nb: 2\n--- # c\nc: 3\n---#d\n---\n~\n", r#"[{"a":1},{"b":2},{"c":3}]"#),
        ("a: 1\n...\n%YAML 1.2\n---\nb: yes\n...\n", r#"[{"a":1},{"b":true}]"#),
        ("a: 1\n%YAML 1.1\n", r#"[{"a":1}]"#),
        ("a: |+\n  x\n ", r#"[{"a":"x\n\n"}]"#),
        ("a: |\n  ---\n  x", r#"[{"a":"---\nx\n"}]"#),
        ("a: |\r\n  x\r\n  y\r\n", r#"[{"a":"x\ny\n"}]"#),
        ("a: 1\n---\n\u{feff}b: 2\n", r#"[{"a":1},{"b":2}]"#),
        ("a: {x: 1}\na: {z: 2}\n", r#"[{"a":{"z":2}}]"#),
        (
            "a: {<<: {x: 1}, x: 2}\nb: {x: 2, <<: {x: 1}}\nc: {<<: [{x: 1}, {x: 2}]}\nd: {\"<<\": 1}\n",
            r#"[{"a":{"x":2},"b":{"x":1},"c":{"x":1},"d":{"<<":1}}]"#,
        ),
        ("a: &x 1\nb: &x 2\nc: *x\n", r#"[{"a":1,"b":2,"c":2}]"#),
        (
            "{0x10: a, 0644: b, 1.10: c, 1e3: d, 1e10: e, .inf: f, 3.141592653589793: g, on: h}\n",
            r#"[{"16":"a","420":"b","1.1":"c","1000":"d","1e+10":"e",".inf":"f","3.1415927":"g","true":"h"}]"#,
        ),
        (
            "a: [!!str 1, !!int \"3\", !!float 1, !!bool \"yes\", !!null \"\", !!binary aGk=, !custom 1, ! 1, !!set {a}]\n",
            r#"[{"a":["1",3,1,true,null,"hi","1","1",{"a":null}]}]"#,
        ),
        ("{\"a\": \"\\/\\ud83d\\ude00\"}{\"b\":\n\t1.0}\n", r#"[{"a":"/😀"},{"b":1}]"#),
        ("{\"a\": 1}\n---\nb: 2\n", r#"[{"a":1},{"b":2}]"#),
        ("{\"a\": 1} # remark\n", r#"[{"a":1}]"#),
        ("{a: 0644,}\n", r#"[{"a":420}]"#),
    ] {
        assert_eq!(try_read(text), Ok(json(expected)), "{text}");
    }
}

#[test]
fn what_kubectl_refuses_or_loses_is_refused() {
    let bomb = (1..9).fold("a0: &a0 [x]\n".to_owned(), |text, level| {
        text + &format!("a{level}: &a{level} [{}]\n", format!("*a{},", level - 1).repeat(10))
    });
    let ladder = (1..300)
        .fold("a0: &a0 []\n".to_owned(), |text, level| text + &format!("a{level}: &a{level} [*a{}]\n", level - 1));
    for (text, expected) in [
        ("a: 1\n--- {b: 2}\n", "case:2:1: kubectl takes only a comment"),
        ("a: 1\n...\nb: 2\n", "case:3:1: kubectl would silently drop"),
        ("a: 1\r---\rb: 2\r", "lone carriage return"),
        ("%YAML 1.2\n---\na: 1\n", "directive"),
        ("# c\n%YAML 1.2\n---\na: 1\n", "directive"),
        ("a: 1\n%TAG: b\n---\nc: 1\n", "case:2:"),
        ("# Licence\n\u{feff}a: 1\n", "case:2:1: there is a byte order mark"),
        ("a: 1\n---\nb: [\n", "case:3:"),
        ("a: &x 1\n---\nb: *x\n", "case:3:4"),
        ("a: &x [*x]\n", "inside the value that it names"),
        ("a: {{ name }}\n", "template expression"),
        ("a: {<<: 1}\n", "`<<` takes a mapping"),
        ("a: &l [{}]\nb: {<<: *l}\n", "`<<` takes a mapping"),
        ("~: 1\n", "a key must be"),
        ("a: !!int abc\n", "demands a whole number"),
        ("a:\n\tb: 1\n", "case:2:"),
        ("a: 1\n<<<<<<< HEAD\nb: 2\n=======\n", "merge conflict"),
        ("a: \"\u{1b}\"\n", "unexpected character"),
        ("{\"a\": 1e999}", "number"),
        ("a: \"x\u{85}y\"\n", "control character"),
        ("a: \"x\"#c\n", "comments must be separated"),
        (&bomb, "aliases expand"),
        (&ladder, "nest more than 200"),
        (&"[".repeat(100_000), "nest more than 200"),
        (&"- ".repeat(100_000), "nest more than 200"),
    ] {
        let error = try_read(text).expect_err(expected);
        assert!(error.contains(expected), "{error}");
    }
}

#[track_caller]
fn assert_edit(before: &str, at: &str, value: &str, after: &str) {
    let document = yaml::read(&Source::new("case", before).into(), &mut Vec::new()).remove(0);
    let at: Path = at.split('.').map(|step| step.parse().map_or(step.into(), yaml::Step::Index)).collect();
    let mut edited = document.value().clone();
    if value.is_empty() {
        drop(edited.remove(&at).unwrap())
    } else {
        edited.set(&at, json(value)).unwrap()
    }
    assert_eq!(document.text_for(&edited).unwrap(), after);
}

#[test]
fn edits_follow_the_style_of_the_text() {
    assert_edit(
        "m:\r\n    a: 0644 # c\r\nz: 1",
        "m.l.k",
        "\"on\"",
        "m:\r\n    a: 0644 # c\r\n    l:\r\n        k: \"on\"\r\nz: 1",
    );
    assert_edit("l:\n- a\nm: # c\n", "m.k", "[\"x\"]", "l:\n- a\nm: # c\n  k:\n  - x\n");
    assert_edit("m: {} # c\n", "m.k", "\"1234e56\"", "m: # c\n  k: \"1234e56\"\n");
    assert_edit("m: null\n", "m.k", "\"=\"", "m:\n  k: \"=\"\n");
    assert_edit("m: { a: 1 }\n", "m.k", "\"v\"", "m: { a: 1, k: v }\n");
    assert_edit("m: {a: 1, b: 2}\n", "m.b", "", "m: {a: 1}\n");
    assert_edit("m: 'old' # c\n", "m", "\"it's\"", "m: 'it''s' # c\n");
    assert_edit("m:\n  t: |+\n    x\n\nz: 1\n", "m.k", "1", "m:\n  t: |+\n    x\n\n  k: 1\nz: 1\n");
    assert_edit("m:\n  t: |\n    x\n\nz: 1\n", "m.k", "1", "m:\n  t: |\n    x\n  k: 1\n\nz: 1\n");
    assert_edit("l:\n  - a: 1\n    b: 2\n", "l.0.a", "", "l:\n  - b: 2\n");
    assert_edit(
        "{\n\t\"m\": {\n\t\t\"a\": 1\n\t}\n}",
        "m.l.k",
        "\"v\"",
        "{\n\t\"m\": {\n\t\t\"a\": 1,\n\t\t\"l\": {\n\t\t\t\"k\": \"v\"\n\t\t}\n\t}\n}",
    );
    assert_edit(
        "a: 1\n",
        "b",
        &format!("\"{}\"", "word ".repeat(60) + "end"),
        &format!("a: 1\nb: {}end\n", "word ".repeat(60)),
    );
}

/// Debug builds parse every edit again, so only an optimised one can get this wrong.
#[test]
#[ignore = "is for the optimised build"]
fn an_edit_beside_a_key_on_a_line_of_its_own_is_refused() {
    let scratch = Scratch::new(&[("a.yaml", "apiVersion: v1\nkind: Pod\nmetadata:\n  ?\n   name\n  : a\n")]);
    scratch.precast(&["render", "--label", "a=b"]).refuses("error[uneditable]");
}

#[test]
fn an_edit_that_would_read_as_something_else_is_refused() {
    let source = precast::Source::new("case", "a: {!,!d: ,!,!d: }\n").into();
    let document = precast::yaml::read(&source, &mut Vec::new()).remove(0);
    assert_eq!(document.text_for(&json(r#"{"a": {"": [1]}}"#)).unwrap_err().code, "uneditable");
}

#[test]
fn editing_one_use_of_an_anchor_leaves_the_others() {
    let shared = "a: &x\n  k: 1\nb: *x\nc:\n  <<: *x\n";
    assert_edit(shared, "b.j", "2", "a: &x\n  k: 1\nb:\n  k: 1\n  j: 2\nc:\n  <<: *x\n");
    assert_edit(shared, "a.j", "2", "a: &x\n  k: 1\n  j: 2\nb:\n  k: 1\nc:\n  <<:\n    k: 1\n");
    assert_edit(shared, "c.k", "2", "a: &x\n  k: 1\nb: *x\nc:\n  <<: *x\n  k: 2\n");
    assert_edit(shared, "c.k", "", "a: &x\n  k: 1\nb: *x\nc: {}\n");
}

#[test]
fn a_large_list_reads_and_edits_as_a_small_one() {
    let item = |at: usize, extra: &str| {
        format!(
            "- apiVersion: v1\n  kind: ConfigMap\n  metadata:\n    name: c{at}\n{extra}  data:\n    t: |\n      - not an item\n# remark\n"
        )
    };
    let list = |extra: &str| {
        format!("apiVersion: v1\nitems:\n{}kind: List\n", (0..4000).map(|at| item(at, extra)).collect::<String>())
    };
    let scratch = Scratch::new(&[("list.yaml", &list(""))]);
    assert_eq!(scratch.precast(&["render", "--label", "a=b"]).ok(), list("    labels:\n      a: b\n"));

    scratch.write(
        "list.yaml",
        list("").replace("name: c0\n", "name: &n c0\n").replace("name: c3999\n", "name: last\n    namespace: *n\n"),
    );
    assert_eq!(documents(&scratch.precast(&["render"]).ok())[0]["items"][3999]["metadata"]["namespace"], "c0".into());
    scratch.write("list.yaml", list("").replace("name: c3000\n", "name: 5\n"));
    scratch.precast(&["render"]).refuses("list.yaml:24006:5");
}

#[test]
fn a_large_json_list_reads_and_edits_as_a_small_one() {
    let list = |labels: &str| {
        let item = |at| format!(r#"{{"apiVersion": "v1", "kind": "Pod", "metadata": {{"name": "é{at}"{labels}}}}}"#);
        format!(r#"{{"items": [{}], "kind": "List"}}"#, (0..4000).map(item).collect::<Vec<_>>().join(", "))
    };
    let scratch = Scratch::new(&[("list.json", &list(""))]);
    assert_eq!(scratch.precast(&["render", "--label", "a=b"]).ok(), list(r#", "labels": {"a": "b"}"#));

    for (sound, faulty, place) in [(r#""é3000""#, "5", r#""name": 5"#), (r#""kind": "List""#, r#""kind": """#, "{")] {
        let text = list("").replace(sound, faulty);
        let column = text[..text.find(place).unwrap()].chars().count() + 1;
        scratch.write("list.json", text);
        scratch.precast(&["render"]).refuses(&format!("list.json:1:{column}\n"));
    }
}

#[test]
fn items_keep_their_own_lines_however_many_come_and_go() {
    let item = |at: usize| format!("- kind: Pod  # {at}\n  metadata: {{name: p{}, namespace: n{at}}}\n", at % 3);
    let list = |keeps: fn(&usize) -> bool| format!("items:\n{}", (0..9000).filter(keeps).map(item).collect::<String>());
    let (all, most) = (list(|_| true), list(|at| at % 50 > 9));
    let read = |text: &str| precast::yaml::read(&precast::Source::new("list", text).into(), &mut Vec::new()).remove(0);
    let (long, short) = (read(&all), read(&most));
    assert!(long.text_for(short.value()).unwrap() == most);
    let grown = short.text_for(long.value()).unwrap();
    assert!(most.split("- ").skip(1).zip(grown.split("- ").filter(|item| item.contains('#'))).all(|(a, b)| a == b));
    assert_eq!(grown.matches('#').count(), most.matches('#').count());
}
