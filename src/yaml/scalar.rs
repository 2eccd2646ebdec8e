//! What a scalar means to kubectl 1.34: neither YAML 1.1 nor 1.2, but its Go library's mix.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use super::{Str, Value};

/// The value of an unquoted scalar, if it is not a string. Floats may be infinite or NaN.
pub(super) fn resolve(text: &str) -> Option<Value> {
    let Some(&first) = text.as_bytes().first() else { return Some(Value::Null) };
    if !matches!(first, b'0'..=b'9' | b'+' | b'-' | b'.') {
        return word(text);
    }
    match text {
        ".inf" | ".Inf" | ".INF" | "+.inf" | "+.Inf" | "+.INF" => Some(Value::Float(f64::INFINITY)),
        "-.inf" | "-.Inf" | "-.INF" => Some(Value::Float(f64::NEG_INFINITY)),
        ".nan" | ".NaN" | ".NAN" => Some(Value::Float(f64::NAN)),
        _ if !text.contains('_') => integer(text).or_else(|| float(text)),
        _ if first == b'.' && !underscores_part_digits(text) => None,
        _ => {
            let digits = text.replace('_', "");
            integer(&digits).or_else(|| float(&digits))
        }
    }
}

fn word(text: &str) -> Option<Value> {
    match text {
        "y" | "Y" | "yes" | "Yes" | "YES" | "on" | "On" | "ON" | "true" | "True" | "TRUE" => Some(true.into()),
        "n" | "N" | "no" | "No" | "NO" | "off" | "Off" | "OFF" | "false" | "False" | "FALSE" => Some(false.into()),
        "~" | "null" | "Null" | "NULL" => Some(Value::Null),
        _ => None,
    }
}

fn underscores_part_digits(text: &str) -> bool {
    let digit = |at: usize| text.as_bytes().get(at).is_some_and(u8::is_ascii_digit);
    text.match_indices('_').all(|(at, _)| digit(at.wrapping_sub(1)) && digit(at + 1))
}

/// Go's integer syntax with a base prefix, where a bare leading zero means octal.
fn integer(text: &str) -> Option<Value> {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let (radix, digits) = match unsigned.as_bytes() {
        [b'0', b'x' | b'X', ..] => (16, &unsigned[2..]),
        [b'0', b'o' | b'O', ..] => (8, &unsigned[2..]),
        [b'0', b'b' | b'B', ..] => (2, &unsigned[2..]),
        [b'0', _, ..] => (8, unsigned),
        _ => (10, unsigned),
    };
    // The library parses what follows a leading `0b` once more, this time with a sign.
    if digits.starts_with(['+', '-']) && !text.starts_with("0b") {
        return None;
    }
    let magnitude = i128::from_str_radix(digits, radix).ok()?;
    let number = if text.starts_with('-') { -magnitude } else { magnitude };
    match i64::try_from(number) {
        Ok(number) => Some(number.into()),
        Err(_) => u64::try_from(number).ok().map(|number| Value::Float(number as f64)),
    }
}

fn float(text: &str) -> Option<Value> {
    let is_decimal = text.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'+' | b'-' | b'.' | b'e' | b'E'));
    let number = text.parse::<f64>().ok().filter(|number| is_decimal && number.is_finite())?;
    // Beyond 2^53 a float's shortest digits, which kubectl sends, differ from its exact value.
    Some(number.to_string().parse().map_or(Value::Float(number), Value::Int))
}

/// The value of a scalar under a `!!` tag, or what the tag demands.
pub(super) fn resolve_tagged(tag: &str, text: &str) -> Result<Value, &'static str> {
    let typed = |fits: fn(&Value) -> bool, wanted| resolve(text).filter(fits).ok_or(wanted);
    match tag {
        "null" => typed(Value::is_null, "null"),
        "bool" => typed(|value| value.as_bool().is_some(), "a boolean"),
        "int" => typed(|value| value.as_i64().is_some(), "a whole number"),
        "float" => typed(|value| value.as_f64().is_some(), "a number"),
        "binary" => {
            let bytes = BASE64_STANDARD.decode(text.replace(['\n', '\r'], "")).map_err(|_| "base64")?;
            Ok(String::from_utf8_lossy(&bytes).as_ref().into())
        }
        _ => Ok(text.into()),
    }
}

/// The string that a key becomes in JSON. `spelling` tells `1e6` from `1000000`.
pub(super) fn key_text(key: Value, spelling: &str) -> Option<Str> {
    let is_integer = || integer(&spelling.replace('_', "")).is_some();
    match key {
        Value::Str(text) => Some(text),
        Value::Bool(value) => Some(value.to_string().into()),
        Value::Int(value) if is_integer() => Some(value.to_string().into()),
        Value::Int(_) | Value::Float(_) if !is_integer() => key.as_f64().map(|number| float_key(number as f32).into()),
        _ => None,
    }
}

/// Go's shortest `%g` of a single-precision float.
fn float_key(number: f32) -> String {
    let scientific = format!("{number:e}");
    match scientific.split_once('e').and_then(|(digits, power)| Some((digits, power.parse::<i32>().ok()?))) {
        Some((digits, power)) if !(-4..6).contains(&power) => format!("{digits}e{power:+03}"),
        Some(_) => number.to_string(),
        None => scientific.to_lowercase().replace("inf", ".inf").replace("nan", ".nan"),
    }
}

/// Whether kubectl, YAML 1.1 or YAML 1.2 could read the unquoted `text` as anything but that string.
pub(super) fn could_be_retyped(text: &str) -> bool {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let made_of = |text: &str, extra: &str| text.chars().all(|c| c.is_ascii_digit() || extra.contains(c));
    let numeric = match unsigned.as_bytes() {
        [b'0', b'x' | b'X', ..] => made_of(&unsigned[2..], "abcdefABCDEF_"),
        [b'0', b'o' | b'O' | b'b' | b'B', ..] => made_of(&unsigned[2..], "_"),
        // Numbers of any size, base 60, dates and times.
        [b'0'..=b'9' | b'.', ..] => made_of(unsigned, "_.:+-eEtTzZ ") && unsigned.matches('.').count() < 2,
        _ => false,
    };
    numeric || matches!(text, "=" | "<<") || resolve(text).is_some()
}
