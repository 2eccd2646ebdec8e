//! Parses a long List in parallel, as a stream is: cut between its items, and joined again.

use std::ops::Range;

use rayon::prelude::*;
use serde_json::value::RawValue;

use super::layout::{Form, Layout, Node, next_line, skip_trivia};
use super::parse::{self, Parsed};
use super::path;

/// About this much text goes to one thread at a time.
const PART_BYTES: usize = 32 << 10;

/// The text of all but the first few `items`, and that text in runs of whole items.
struct Cut {
    gap: Range<usize>,
    parts: Vec<Range<usize>>,
}

/// The same as parsing `text` whole, or none where the parts do not stand alone.
///
/// A cut inside a quoted scalar or a flow collection leaves a part that does not parse, and so does an
/// alias to another part. A block scalar cannot hold a line as shallow as the items' dashes.
pub(super) fn parse(text: &str, is_json: bool) -> Option<Parsed> {
    if text.len() < 2 * PART_BYTES {
        return None;
    }
    let Cut { gap, parts } = if is_json { cut_json(text) } else { cut_block(text) }?;
    let alone =
        |text: &str| parse::parse(text).ok().filter(|it| it.layout.references.is_none() && it.repeats.is_empty());
    let Parsed { mut value, layout: frame, .. } = alone(&[&text[..gap.start], &text[gap.end..]].concat())?;
    let (list, true) = frame.find(&value, &path!["items"]) else { return None };
    let Node { form, end, next, .. } = frame.node(list);
    if !is_json && (form != Form::BlockList || end as usize > gap.start) {
        return None;
    }
    let parse_part = |part: &Range<usize>| match is_json {
        true => Some((part.start as u32 - 1, alone(&["[", &text[part.clone()], "]"].concat())?)),
        false => Some((part.start as u32, alone(&text[part.clone()])?)),
    };
    let parts = parts.par_iter().map(parse_part).collect::<Option<Vec<_>>>()?;

    let added: usize = parts.iter().map(|(_, part)| part.layout.len().saturating_sub(1)).sum();
    let mut nodes = Vec::with_capacity(frame.len() + added);
    let mut items = value["items"].items().to_vec();
    let mut items_end = end;
    nodes.extend(frame.nodes().take(next as usize));
    for (offset, part) in parts {
        items.extend_from_slice(part.value.as_list()?);
        let shift = nodes.len() as u32 - 1;
        nodes.extend(part.layout.nodes().skip(1).map(|node| moved(node, offset, shift)));
        items_end = part.layout.node(0).end + offset;
    }
    nodes.extend(frame.nodes().skip(next as usize).map(|node| moved(node, gap.len() as u32, added as u32)));
    for parent in [0, list] {
        let Node { end, next, .. } = &mut nodes[parent];
        *end = if *end as usize > gap.start { *end + gap.len() as u32 } else { items_end };
        *next += added as u32;
    }
    value.set(&path!["items"], items).ok()?;
    Some(Parsed { value, layout: Layout::new(&mut nodes, text.len(), None), repeats: Vec::new() })
}

fn moved(node: Node, offset: u32, shift: u32) -> Node {
    let [head, head_end, start, end] = [node.head, node.head_end, node.start, node.end].map(|at| at + offset);
    Node { head, head_end, start, end, next: node.next + shift, ..node }
}

fn cut_block(text: &str) -> Option<Cut> {
    let key = if text.starts_with("items:") { 0 } else { memchr::memmem::find(text.as_bytes(), b"\nitems:")? + 1 };
    let dash = skip_trivia(text, key + "items:".len());
    let item_start = text.get(text[..dash].rfind('\n')?..dash + 2).filter(|start| start.ends_with("- "))?;
    let starts_key = |&at: &usize| text.as_bytes().get(at).is_some_and(|byte| !b" \t\r\n#-".contains(byte));
    let end = memchr::memchr_iter(b'\n', &text.as_bytes()[dash..])
        .map(|at| dash + at + 1)
        .find(starts_key)
        .unwrap_or(text.len());
    let cut_after = |from: usize| {
        let from = next_line(text, from.min(end));
        memchr::memmem::find(text.as_bytes().get(from..end)?, item_start.as_bytes()).map(|at| from + at + 1)
    };
    let cuts: Vec<_> = std::iter::successors(cut_after(dash), |cut| cut_after(cut + PART_BYTES)).chain([end]).collect();
    let parts: Vec<_> = cuts.windows(2).map(|pair| pair[0]..pair[1]).collect();
    Some(Cut { gap: parts.first()?.start..end, parts })
}

fn cut_json(text: &str) -> Option<Cut> {
    #[derive(serde::Deserialize)]
    struct List<'a> {
        #[serde(borrow)]
        items: Vec<&'a RawValue>,
    }
    let mut items = serde_json::from_str::<List<'_>>(text).ok()?.items.into_iter().map(|item| {
        let start = item.get().as_ptr().addr() - text.as_ptr().addr();
        start..start + item.get().len()
    });
    let first = items.next()?;
    let mut parts: Vec<Range<usize>> = Vec::new();
    for item in items {
        match parts.last_mut().filter(|part| part.len() < PART_BYTES) {
            Some(part) => part.end = item.end,
            None => parts.push(item),
        }
    }
    Some(Cut { gap: first.end..parts.last()?.end, parts })
}
