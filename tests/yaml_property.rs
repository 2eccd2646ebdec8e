//! Random edits to documents in random styles: the text reads as the edited value, and other lines stay.

mod common;

use std::ops::Range;
use std::sync::Arc;

use fastrand::Rng;
use precast::Source;
use precast::yaml::{self, Document, Map, Path, Step, Value};

const STRINGS: &[&str] = &[
    "web",
    "",
    " ",
    "on",
    "y",
    "No",
    "0644",
    "1e3",
    "1234e56",
    "123e456",
    "1_000",
    "1:30",
    "2001-12-14",
    "=",
    "<<",
    "~",
    "null",
    "a: b",
    "a #b",
    "#c",
    "- x",
    "-",
    "--flag",
    "---",
    "...",
    "*star",
    "&amp",
    "!bang",
    "%p",
    "@a",
    "[x]",
    "{x}",
    "a,b",
    "it's",
    "say \"hi\"",
    "back\\slash",
    "tab\there",
    "é☃😀",
    "line\nbreak\n",
    "no\nfinal",
    "two\n\nblank\n\n",
    " led\nx\n",
    "a\n  deeper\n# hash\n",
    "cr\r\nlf",
    "\u{85}\u{2028}\u{feff}\u{1b}",
    "trail ",
    "a:",
    "?",
    "x?y",
    "http://h:80/p",
    ".5",
    "0x1F",
    "+1",
];

fn random_value(rng: &mut Rng, depth: usize) -> Value {
    match rng.usize(..if depth == 0 { 6 } else { 10 }) {
        0 => [Value::Null, true.into(), Value::Float(0.5), Value::Float(1e-9), Value::Float(1e30)][rng.usize(..5)]
            .clone(),
        1 => Value::Int(rng.i64(-3..500)),
        2..=5 => STRINGS[rng.usize(..STRINGS.len())].into(),
        6 | 7 => (0..rng.usize(..4)).map(|_| random_value(rng, depth - 1)).collect(),
        _ => (0..rng.usize(..4)).map(|_| (random_key(rng), random_value(rng, depth - 1))).collect::<Map>().into(),
    }
}

fn random_key(rng: &mut Rng) -> String {
    if rng.usize(..4) == 0 { STRINGS[rng.usize(..STRINGS.len())].into() } else { format!("new{}", rng.u8(..)) }
}

/// Writes a random document, and notes the lines of each block member.
struct Author<'a> {
    rng: &'a mut Rng,
    text: String,
    members: Vec<(Path, Range<usize>)>,
    step: usize,
    /// With anchors on, each finished one and whether it names a map.
    anchors: Option<Vec<(usize, bool)>>,
    count: usize,
}

impl Author<'_> {
    fn pick(&mut self, choices: &[&'static str]) -> &'static str {
        choices[self.rng.usize(..choices.len())]
    }

    fn number(&mut self) -> usize {
        self.count += 1;
        self.count
    }

    fn end_line(&mut self) {
        let end = self.pick(&["\n", "\n", "\n", "  # remark\n", " \n"]);
        self.text += end;
    }

    fn alias(&mut self, only_maps: bool) -> Option<String> {
        let known: Vec<_> = self.anchors.as_ref()?.iter().filter(|(_, is_map)| *is_map || !only_maps).collect();
        self.rng.choice(known).filter(|_| self.rng.usize(..4) == 0).map(|(name, _)| format!("*a{name}"))
    }

    fn flow(&mut self, depth: usize, column: usize) -> String {
        if let Some(alias) = self.alias(false) {
            return alias;
        }
        if depth == 0 || self.rng.bool() {
            return self
                .pick(&[
                    "plain",
                    "two words",
                    "0644",
                    "yes",
                    "'single ''q'''",
                    "\"double\\n\"",
                    "~",
                    "1.50",
                    "!!str 7",
                    "{}",
                    "[]",
                    "\"é\"",
                ])
                .into();
        }
        let (is_map, spread) = (self.rng.bool(), self.rng.usize(..3) == 0);
        let margin = format!("\n{}", " ".repeat(column + 2));
        let mut text = String::from(if is_map { "{" } else { "[" });
        let count = self.rng.usize(1..4);
        for at in 0..count {
            text += if spread { &margin } else { self.pick(&["", " "]) };
            if is_map {
                text += &format!("k{}: ", self.number());
            }
            if !is_map || self.rng.usize(..10) > 0 {
                text += &self.flow(depth - 1, column + 2);
            }
            text += if at + 1 < count || self.rng.usize(..4) == 0 { "," } else { "" };
            text += if spread { self.pick(&["", "", " # inner"]) } else { "" };
        }
        text + if spread { &margin } else { "" } + if is_map { "}" } else { "]" }
    }

    /// What follows the `key:` or `-` at `column`.
    fn value(&mut self, path: &Path, depth: usize, column: usize, after_dash: bool) {
        let anchor = (self.anchors.is_some() && self.rng.usize(..4) == 0).then(|| self.number());
        let kind = self.rng.usize(..if depth == 0 { 6 } else { 11 });
        let flow = (kind < 3).then(|| self.flow(depth.min(2), column));
        let anchor = anchor.filter(|_| !flow.as_ref().is_some_and(|flow| flow.starts_with('*')));
        self.text += &anchor.map(|name| format!(" &a{name}")).unwrap_or_default();
        let deeper = " ".repeat(column + self.step);
        match kind {
            0..=2 => {
                self.text += &format!(" {}", flow.unwrap());
                self.end_line();
            }
            3 => self.end_line(),
            4 => {
                self.text += &format!(" {}", self.rng.choice(["|", "|-", "|+", ">", ">-"]).unwrap());
                self.end_line();
                self.text += &self
                    .rng
                    .choice(["@text\n", "@a\n\n@  b\n@# c\n", "@x\n\n\n", "@x\n@  \n", ""])
                    .unwrap()
                    .replace('@', &deeper);
            }
            5 => {
                self.text += &self
                    .rng
                    .choice([" long\n@plain", " \"long\n@quoted\"", "\n@below"])
                    .unwrap()
                    .replace('@', &deeper);
                self.end_line();
            }
            _ => {
                let (is_map, is_compact) = (kind > 7, after_dash && anchor.is_none() && self.rng.usize(..5) > 0);
                let is_flush = !is_map && !after_dash && self.rng.bool();
                if is_compact {
                    self.text += " "
                } else {
                    self.end_line()
                }
                let column = column
                    + if is_compact {
                        2
                    } else if is_flush {
                        0
                    } else {
                        self.step
                    };
                self.block(path, depth - 1, column, is_map, is_compact);
            }
        }
        if let (Some(name), Some(anchors)) = (anchor, &mut self.anchors) {
            anchors.push((name, kind > 7));
        }
    }

    fn block(&mut self, path: &Path, depth: usize, column: usize, is_map: bool, is_compact: bool) {
        let margin = " ".repeat(column);
        for at in 0..self.rng.usize(1..5) {
            if at > 0 || !is_compact {
                self.text +=
                    &self.rng.choice(["", "", "", "\n", "@# above\n", "# left\n"]).unwrap().replace('@', &margin);
                self.text += &margin;
            }
            if let Some(alias) = self.alias(true).filter(|_| is_map) {
                self.text += &format!("<<: {alias}\n");
                continue;
            }
            // With anchors, keys repeat and collide with merged ones.
            let key = format!("k{}", if self.anchors.is_some() { self.rng.usize(..6) } else { self.number() });
            let path = if is_map { path.child(key.as_str()) } else { path.child(at) };
            let first_line = self.text.matches('\n').count();
            self.text += &if is_map { format!("{key}:") } else { "-".into() };
            self.value(&path, depth, column, !is_map);
            if self.rng.usize(..8) == 0 {
                self.text += &format!("{margin} # trailing\n");
            }
            self.members.push((path, first_line..self.text.matches('\n').count()));
        }
    }
}

fn read(text: &str) -> Option<Arc<Document>> {
    let mut diagnostics = Vec::new();
    let documents = yaml::read(&Source::new("case", text).into(), &mut diagnostics);
    documents.into_iter().next().filter(|_| !diagnostics.iter().any(precast::Diagnostic::is_error))
}

/// Makes one edit. Returns the member whose lines it may change, or none if it may only add lines.
fn edit(rng: &mut Rng, root: &mut Value, members: &[(Path, Range<usize>)]) -> Option<Path> {
    let mut path = Path::default();
    let size = |value: &Value| value.entries().count() + value.items().len();
    let step = |rng: &mut Rng, value: &Value| {
        let at = rng.usize(..size(value));
        value.entries().nth(at).map_or(Step::Index(at), |(key, _)| key.into())
    };
    while size(&root[&path]) > 0 && (path.is_empty() || rng.usize(..4) > 0) {
        path.push(step(rng, &root[&path]));
    }
    let parent = Path::from(&path[..path.len().saturating_sub(1)]);
    let is_block = members.iter().any(|(member, _)| member.len() == path.len() + 1 && member.starts_with(&path));
    let new = random_value(rng, 2);
    match (rng.usize(..3), root.place(&path).unwrap()) {
        (0 | 1, Value::Map(map)) => {
            let key = random_key(rng);
            let is_new = !map.contains_key(&key);
            map.insert(&key, new);
            (!is_block || !is_new).then_some(path)
        }
        (0 | 1, Value::List(list)) => {
            let at = rng.usize(..=list.len());
            list.to_mut().insert(at, new);
            Some(path)
        }
        (0, _) if !parent.is_empty() => {
            // A first member may share its line with a dash, and an only one leaves `{}` on its parent's line.
            let is_first = root[&parent].entries().next().is_none_or(|(key, _)| path.last() == Some(&key.into()));
            root.remove(&path);
            Some(if is_first { parent } else { path })
        }
        (_, place) => {
            *place = new;
            Some(if matches!(path.last(), Some(Step::Index(_))) { parent } else { path })
        }
    }
}

fn check_case(seed: u64) -> Option<(String, Value)> {
    let mut rng = Rng::with_seed(seed);
    let (step, has_anchors) = (rng.usize(2..5), seed.is_multiple_of(3));
    let mut author = Author {
        rng: &mut rng,
        text: String::new(),
        members: Vec::new(),
        step,
        anchors: has_anchors.then(Vec::new),
        count: 0,
    };
    author.block(&Path::default(), 3, 0, true, false);
    let Author { mut text, members, .. } = author;
    if rng.usize(..5) == 0 {
        text.pop();
    }
    let is_crlf = rng.usize(..4) == 0 && text.contains('\n');
    let text = if is_crlf { text.replace('\n', "\r\n") } else { text };
    let document = read(&text)?;

    let mut value = document.value().clone();
    let edits = rng.usize(1..4);
    let touched = (0..edits).map(|_| edit(&mut rng, &mut value, &members)).last().unwrap();
    let context = format!("seed {seed}\n{text}\n--- wanted\n{value}\n");
    let edited = document.text_for(&value).unwrap_or_else(|error| panic!("{error}: {context}"));
    let context = format!("{context}--- got\n{edited}");
    assert_eq!(read(&edited).expect(&context).value(), &value, "{context}");
    assert_eq!(edited.matches("\r\n").count(), if is_crlf { edited.matches('\n').count() } else { 0 }, "{context}");

    if edits == 1 && !has_anchors {
        let enclosing = |path: &Path| {
            members.iter().filter(|(member, _)| path.starts_with(member)).max_by_key(|(member, _)| member.len())
        };
        let free = touched.as_ref().and_then(enclosing).map_or(0..0, |(_, lines)| lines.clone());
        let mut kept = edited.lines();
        for (_, line) in
            text.lines().enumerate().filter(|(number, line)| !free.contains(number) && !line.trim().is_empty())
        {
            assert!(kept.any(|other| other == line), "`{line}` changed: {context}");
        }
    }
    Some((edited.into_owned(), value))
}

#[test]
fn edits_read_back_and_leave_other_lines_alone() {
    let cases = std::env::var("PRECAST_CASES").map_or(4000, |cases| cases.parse().unwrap());
    let valid = (0..cases).filter_map(check_case).count() as u64;
    assert!(valid > cases * 9 / 10, "only {valid} documents parsed");
}

#[test]
fn written_values_read_alike_in_yaml_1_2() {
    let mut rng = Rng::with_seed(7);
    for _ in 0..2000 {
        let value = Value::from(Map::from_iter([("value", random_value(&mut rng, 3))]));
        let text = yaml::to_yaml(&value);
        assert_eq!(read(&text).expect(&text).value(), &value, "{text}");
        assert_eq!(serde_yaml::from_str::<Value>(&text).expect(&text), value, "{text}");
    }
}

#[test]
#[ignore = "needs kubectl"]
fn kubectl_reads_edited_documents_as_the_edited_value() {
    let cases: Vec<_> = (0..3000).filter_map(check_case).collect();
    let object = |at: usize, text: &str| {
        format!(
            "---\napiVersion: example.com/v1\nkind: Case\nmetadata: {{name: c{at}}}\n{text}{}",
            if text.ends_with('\n') { "" } else { "\n" }
        )
    };
    let stream: String = cases.iter().enumerate().map(|(at, (text, _))| object(at, text)).collect();
    let json =
        common::run(common::offline("kubectl").args(["label", "--local", "-f", "-", "x-", "-o", "json"]), &stream).ok();
    let objects = common::documents(&json);
    assert_eq!(objects.len(), cases.len());
    for (mut object, (text, value)) in objects.into_iter().zip(cases) {
        ["apiVersion", "kind", "metadata"].into_iter().for_each(|key| drop(object.remove(&[key.into()])));
        assert_eq!(object, value, "{text}");
    }
}
