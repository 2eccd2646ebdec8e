//! Stand-ins for the text that Kyverno's `random` draws from a regular expression.

use regex_syntax::hir::{Class, Hir, HirKind};
use sha2::{Digest, Sha256};

/// Bounds both the text and the work, since an empty part can repeat too.
const MOST_STEPS: usize = 1 << 16;

/// Text that matches `pattern` and depends on `seed` alone. It is predictable: never write it out.
pub(crate) fn stand_in(pattern: &str, seed: &str) -> Result<String, String> {
    if pattern.is_empty() {
        return Err("the pattern is empty".into());
    }
    let tree = regex_syntax::parse(&super::regex::translate(pattern)?);
    let tree = tree.map_err(|_| "the regular expression is not valid")?;
    let mut writer = Writer { text: String::new(), noise: Sha256::digest(seed).to_vec(), steps: 0 };
    writer.write(&tree).ok_or("the pattern stands for too long a text")?;
    Ok(writer.text)
}

struct Writer {
    text: String,
    noise: Vec<u8>,
    steps: usize,
}

impl Writer {
    fn write(&mut self, tree: &Hir) -> Option<()> {
        self.steps += 1;
        if self.steps + self.text.len() > MOST_STEPS {
            return None;
        }
        match tree.kind() {
            HirKind::Literal(literal) => self.text.push_str(&String::from_utf8_lossy(&literal.0)),
            HirKind::Class(Class::Unicode(class)) => {
                let members = || class.iter().flat_map(|range| range.start()..=range.end());
                let visible: Vec<char> = members().take_while(char::is_ascii).filter(char::is_ascii_graphic).collect();
                let pick = usize::from(self.noise[self.steps % self.noise.len()]) % visible.len().max(1);
                self.text.extend(visible.get(pick).copied().or_else(|| members().next()));
            }
            HirKind::Repetition(repeat) => (0..repeat.min.max(1)).try_for_each(|_| self.write(&repeat.sub))?,
            HirKind::Capture(group) => self.write(&group.sub)?,
            HirKind::Concat(parts) => parts.iter().try_for_each(|part| self.write(part))?,
            HirKind::Alternation(choices) => self.write(choices.first()?)?,
            HirKind::Empty | HirKind::Look(_) | HirKind::Class(Class::Bytes(_)) => {}
        }
        Some(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn matches_its_pattern_and_follows_its_seed() {
        let pattern = r"^(ab|cd)-[0-9a-z]{8}\d+$";
        let text = stand_in(pattern, "one").unwrap();
        assert!(crate::expr::regex::compile(pattern).unwrap().is_match(&text), "{text}");
        assert_eq!(stand_in(pattern, "one").unwrap(), text);
        assert_ne!(stand_in(pattern, "two").unwrap(), text);
        assert!(stand_in("((a{1000}){1000}){1000}", "").is_err());
    }
}
