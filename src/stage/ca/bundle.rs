//! Lists of certificates, as PEM text and as a `caBundle`.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use jiff::Timestamp;
use pem::{EncodeConfig, LineEnding, Pem};
use x509_parser::prelude::{FromDer, X509Certificate};

use crate::yaml::Value;

/// Distinct certificates, in order.
#[derive(Clone, Default)]
pub(super) struct Bundle(indexmap::IndexMap<Vec<u8>, Facts>);

#[derive(Clone, Copy)]
struct Facts {
    /// Where its block starts in the text.
    offset: usize,
    not_after: Timestamp,
}

#[derive(Clone, Copy)]
pub(super) enum Flaw {
    PrivateKey,
    OtherBlock,
    Damaged,
    Empty,
}

impl Flaw {
    pub fn what(self) -> &'static str {
        match self {
            Self::PrivateKey => "holds a private key",
            Self::OtherBlock => "holds a PEM block that is no certificate",
            Self::Damaged => "has a damaged PEM block",
            Self::Empty => "holds no PEM certificate",
        }
    }

    pub fn remedy(self) -> &'static str {
        match self {
            Self::PrivateKey => "keep only the certificates here, and replace the key if it was ever committed",
            Self::OtherBlock => "keep only `CERTIFICATE` blocks",
            Self::Damaged => "copy the certificate again, from its BEGIN line to its END line",
            Self::Empty => "save it as PEM; `openssl x509 -inform der` converts a binary certificate",
        }
    }
}

/// Each block of `text` with its offset. Taken one at a time, so that a damaged block cannot hide.
fn blocks(text: &str) -> impl Iterator<Item = (usize, Result<(Vec<u8>, Timestamp), Flaw>)> {
    let starts: Vec<usize> = text.match_indices("-----BEGIN").map(|(at, _)| at).collect();
    let stray_end =
        text[..starts.first().copied().unwrap_or(text.len())].find("-----END").map(|at| (at, Err(Flaw::Damaged)));
    let ends: Vec<usize> = starts.iter().skip(1).copied().chain([text.len()]).collect();
    stray_end
        .into_iter()
        .chain(starts.into_iter().zip(ends).map(|(start, end)| (start, certificate(&text[start..end]))))
}

fn certificate(block: &str) -> Result<(Vec<u8>, Timestamp), Flaw> {
    // Pasted text is often indented, or has blank lines, which the parser would take for headers.
    let lines: Vec<_> = block.lines().map(str::trim).filter(|line| !line.is_empty()).collect();
    let pem =
        pem::parse(lines.join("\n")).ok().filter(|_| block.matches("-----END").count() == 1).ok_or(Flaw::Damaged)?;
    if pem.tag() != "CERTIFICATE" {
        return Err(Flaw::OtherBlock);
    }
    let Ok(([], parsed)) = X509Certificate::from_der(pem.contents()) else { return Err(Flaw::Damaged) };
    let not_after = Timestamp::from_second(parsed.validity().not_after.timestamp()).unwrap_or(Timestamp::MAX);
    Ok((pem.into_contents(), not_after))
}

impl Bundle {
    /// Every block must be a certificate. Text between blocks is ignored.
    pub fn from_pem(text: &str) -> Result<Self, (usize, Flaw)> {
        if let Some(at) = text.find("PRIVATE KEY-----") {
            return Err((at, Flaw::PrivateKey));
        }
        if let Some(flaw) = blocks(text).find_map(|(offset, block)| Some((offset, block.err()?))) {
            return Err(flaw);
        }
        Some(Self::salvage(text)).filter(|bundle| !bundle.is_empty()).ok_or((0, Flaw::Empty))
    }

    /// The certificates of `text` that parse.
    pub fn salvage(text: &str) -> Self {
        let mut bundle = Self::default();
        for (offset, (der, not_after)) in blocks(text).filter_map(|(offset, block)| Some((offset, block.ok()?))) {
            bundle.0.entry(der).or_insert(Facts { offset, not_after });
        }
        bundle
    }

    /// The certificates that a `caBundle` holds; none for a placeholder.
    pub fn from_field(field: &Value) -> Self {
        let bytes = BASE64_STANDARD.decode(field.text().replace(['\n', '\r'], "")).unwrap_or_default();
        Self::salvage(&String::from_utf8_lossy(&bytes))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Each certificate's offset in its text, and its last valid moment.
    pub fn expiries(&self) -> impl Iterator<Item = (usize, Timestamp)> {
        self.0.values().map(|facts| (facts.offset, facts.not_after))
    }

    pub fn certificates(&self) -> Vec<X509Certificate<'_>> {
        self.0.keys().filter_map(|der| X509Certificate::from_der(der).ok()).map(|(_, parsed)| parsed).collect()
    }

    /// cainjector's merge: the old certificates, then the new, less those that have expired.
    pub fn rotate(mut self, new: &Self, now: Timestamp) -> Self {
        self.0.extend(new.0.clone());
        self.0.retain(|_, facts| facts.not_after >= now);
        self
    }

    pub fn to_pem(&self) -> String {
        let config = EncodeConfig::new().set_line_ending(LineEnding::LF);
        self.0.keys().map(|der| pem::encode_config(&Pem::new("CERTIFICATE", der.clone()), config)).collect()
    }

    pub fn to_field(&self) -> Value {
        BASE64_STANDARD.encode(self.to_pem()).into()
    }
}
