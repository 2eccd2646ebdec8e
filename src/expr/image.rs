//! Container image references, by the grammar of the distribution project.

const MOST_NAME_BYTES: usize = 255;
const MOST_TAG_BYTES: usize = 128;

/// The parts of a reference as it was written: each tool has its own defaults for the absent ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Image<'a> {
    pub registry: Option<&'a str>,
    /// The repository within the registry, such as `library/nginx`.
    pub path: &'a str,
    pub tag: Option<&'a str>,
    /// With its algorithm: `sha256:...`.
    pub digest: Option<&'a str>,
}

impl<'a> Image<'a> {
    pub(crate) fn parse(text: &'a str) -> Option<Self> {
        let (rest, digest) = text.split_once('@').map_or((text, None), |(rest, digest)| (rest, Some(digest)));
        let (registry, rest) = match rest.split_once('/') {
            Some((first, rest)) if names_registry(first) => (Some(first), rest),
            _ => (None, rest),
        };
        let (path, tag) = rest.split_once(':').map_or((rest, None), |(path, tag)| (path, Some(tag)));
        let is_valid = registry.is_none_or(is_registry)
            && path.len() <= MOST_NAME_BYTES
            && path.split('/').all(is_path_component)
            && tag.is_none_or(is_tag)
            && digest.is_none_or(is_digest);
        is_valid.then_some(Self { registry, path, tag, digest })
    }

    /// The last part of the path.
    pub(crate) fn name(&self) -> &'a str {
        self.path.rsplit('/').next().unwrap_or(self.path)
    }

    /// The tag, which is `latest` when neither a tag nor a digest was written.
    pub(crate) fn effective_tag(&self) -> Option<&'a str> {
        self.tag.or(self.digest.is_none().then_some("latest"))
    }

    /// The full reference as Kyverno spells it: on `docker.io` by default, and by digest if there is one.
    pub(crate) fn normalized(&self) -> String {
        let (registry, path) = (self.registry_or_default(), self.path);
        match self.digest {
            Some(digest) => format!("{registry}/{path}@{digest}"),
            None => format!("{registry}/{path}:{}", self.effective_tag().unwrap_or_default()),
        }
    }

    pub(crate) fn registry_or_default(&self) -> &'a str {
        self.registry.unwrap_or("docker.io")
    }
}

fn names_registry(first: &str) -> bool {
    first == "localhost" || first.contains(|c: char| matches!(c, '.' | ':') || c.is_uppercase())
}

fn is_registry(registry: &str) -> bool {
    let is_port = |port: &str| !port.is_empty() && port.bytes().all(|b| b.is_ascii_digit());
    let host = registry.rsplit_once(':').filter(|(_, port)| is_port(port)).map_or(registry, |(host, _)| host);
    if let Some(address) = host.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) {
        return !address.is_empty() && address.bytes().all(|b| b.is_ascii_hexdigit() || b == b':');
    }
    host.split('.').all(|label| {
        !label.is_empty()
            && label.trim_matches('-') == label
            && label.bytes().all(|b| b.is_ascii_alphanumeric() || b == b'-')
    })
}

fn is_path_component(component: &str) -> bool {
    let is_word = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
    let is_separator = |gap: &str| matches!(gap, "." | "_" | "__") || gap.bytes().all(|b| b == b'-');
    component.starts_with(is_word) && component.ends_with(is_word) && component.split(is_word).all(is_separator)
}

fn is_tag(tag: &str) -> bool {
    (1..=MOST_TAG_BYTES).contains(&tag.len())
        && !tag.starts_with(['.', '-'])
        && tag.bytes().all(|b| b.is_ascii_alphanumeric() || matches!(b, b'_' | b'.' | b'-'))
}

fn is_digest(digest: &str) -> bool {
    digest.split_once(':').is_some_and(|(algorithm, hex)| {
        matches!((algorithm, hex.len()), ("sha256", 64) | ("sha384", 96) | ("sha512", 128))
            && hex.bytes().all(|b| matches!(b, b'0'..=b'9' | b'a'..=b'f'))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tells_registries_from_paths() {
        let digest = format!("sha256:{}", "a".repeat(64));
        let normalized = |text: &str| Image::parse(text).map(|image| image.normalized());
        assert_eq!(normalized("nginx").unwrap(), "docker.io/nginx:latest");
        assert_eq!(normalized("team/app:1.2").unwrap(), "docker.io/team/app:1.2");
        assert_eq!(normalized("localhost:5000/a__b").unwrap(), "localhost:5000/a__b:latest");
        assert_eq!(normalized(&format!("r.io/app:1@{digest}")).unwrap(), format!("r.io/app@{digest}"));
        for text in ["", "Nginx", "a//b", "a:", "a:b:c", "a@sha256:12", "a..b", "-a.io/b", "$(IMAGE)"] {
            assert_eq!(normalized(text), None, "{text}");
        }
    }
}
