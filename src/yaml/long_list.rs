//! Parses a long List in parallel, as a stream is: cut between its items, and joined again.

use std::ops::Range;

use rayon::prelude::*;

use super::layout::{Form, Node, next_line, skip_trivia};
use super::parse::{self, Parsed};
use super::{Value, path};

/// About this much text goes to one thread at a time.
const PART_BYTES: usize = 32 << 10;

/// The same as parsing `text` whole, or none where the parts do not stand alone.
///
/// A cut inside a quoted scalar or a flow collection leaves a part that does not parse, and so does an
/// alias to another part. A block scalar cannot hold a line as shallow as the items' dashes.
pub(super) fn parse(text: &str) -> Option<Parsed> {
    if text.len() < 2 * PART_BYTES {
        return None;
    }
    let (parts, rest) = cut(text)?;
    let parse_part = |part: &Range<usize>| {
        let parsed = parse::parse(&text[part.clone()]).ok()?;
        let stands_alone =
            parsed.layout.anchors.is_empty() && parsed.layout.merges.is_empty() && parsed.repeats.is_empty();
        stands_alone.then_some((part.start as u32, parsed))
    };
    let mut parsed = parts.par_iter().map(parse_part).collect::<Option<Vec<_>>>()?;
    let node_count = parsed.iter().map(|(_, part)| part.layout.nodes.len()).sum();
    let (_, mut whole) = parsed.remove(0);
    let (list, true) = whole.layout.find(0, &whole.value, &path!["items"]) else { return None };
    let nodes = &mut whole.layout.nodes;
    if nodes[0].form != Form::BlockMap
        || nodes[list].form != Form::BlockList
        || nodes[list].next as usize != nodes.len()
    {
        return None;
    }
    nodes.reserve(node_count);
    let mut items = whole.value["items"].items().to_vec();
    for (offset, part) in parsed {
        items.extend_from_slice(part.value.as_list()?);
        adopt(nodes, &part, offset, 0, &[0, list]);
    }
    let Value::Map(root) = &mut whole.value else { return None };
    root.insert("items", items);
    if !rest.is_empty() {
        let (offset, part) = parse_part(&rest)
            .filter(|(_, part)| part.layout.nodes.first().is_some_and(|node| node.form == Form::BlockMap))?;
        adopt(nodes, &part, offset, root.len() as u32, &[0]);
        for (key, value) in part.value.entries() {
            (!root.contains_key(key)).then(|| root.insert(key, value.clone()))?;
        }
    }
    Some(whole)
}

/// The text up to the end of the top-level `items`, in parts, and what follows.
fn cut(text: &str) -> Option<(Vec<Range<usize>>, Range<usize>)> {
    let key = if text.starts_with("items:") { 0 } else { memchr::memmem::find(text.as_bytes(), b"\nitems:")? + 1 };
    let dash = skip_trivia(text, key + "items:".len());
    let item_start = text.get(text[..dash].rfind('\n')?..dash + 2).filter(|start| start.ends_with("- "))?;
    let starts_key = |&at: &usize| text.as_bytes().get(at).is_some_and(|byte| !b" \t\r\n#-".contains(byte));
    let end = memchr::memchr_iter(b'\n', &text.as_bytes()[dash..])
        .map(|at| dash + at + 1)
        .find(starts_key)
        .unwrap_or(text.len());
    let next_cut = |&from: &usize| {
        let from = next_line(text, (from.max(dash) + PART_BYTES).min(end));
        memchr::memmem::find(text.as_bytes().get(from..end)?, item_start.as_bytes()).map(|at| from + at + 1)
    };
    let cuts: Vec<usize> = std::iter::successors(Some(0), next_cut).chain([end]).collect();
    Some((cuts.windows(2).map(|pair| pair[0]..pair[1]).collect(), end..text.len()))
}

/// Appends the children of a part's root, and extends `parents` over them.
fn adopt(nodes: &mut Vec<Node>, part: &Parsed, offset: u32, slots_before: u32, parents: &[usize]) {
    let shift = nodes.len() as u32 - 1;
    nodes.extend(part.layout.nodes[1..].iter().map(|node| Node {
        head: node.head + offset,
        head_end: node.head_end + offset,
        start: node.start + offset,
        end: node.end + offset,
        next: node.next + shift,
        ..*node
    }));
    part.layout.children(0).for_each(|child| nodes[child + shift as usize].slot += slots_before);
    for &parent in parents {
        (nodes[parent].end, nodes[parent].next) = (part.layout.nodes[0].end + offset, nodes.len() as u32);
    }
}
