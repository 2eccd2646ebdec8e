//! Durations in Go's notation (`1h30m`, `-1.5s`), as whole nanoseconds.

pub(crate) const SECOND: i64 = 1_000_000_000;
const UNITS: [(&str, i64); 8] = [
    ("ns", 1),
    ("us", 1_000),
    ("\u{b5}s", 1_000),
    ("\u{3bc}s", 1_000),
    ("ms", 1_000_000),
    ("s", SECOND),
    ("m", 60 * SECOND),
    ("h", 3600 * SECOND),
];

/// As Go's `time.ParseDuration`.
pub(crate) fn parse(text: &str) -> Option<i64> {
    let mut rest = text.strip_prefix(['-', '+']).unwrap_or(text);
    if rest == "0" {
        return Some(0);
    }
    let is_numeric = |c: char| c.is_ascii_digit() || c == '.';
    let mut total: i128 = 0;
    loop {
        let (number, tail) = rest.split_at(rest.find(|c| !is_numeric(c))?);
        let (name, tail) = tail.split_at(tail.find(is_numeric).unwrap_or(tail.len()));
        let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
        if whole.is_empty() && fraction.is_empty() || fraction.contains('.') {
            return None;
        }
        let unit = i128::from(UNITS.iter().find(|(known, _)| *known == name)?.1);
        let read = |digits: &str| if digits.is_empty() { Some(0) } else { digits.parse::<u64>().ok().map(i128::from) };
        let fraction = &fraction[..fraction.len().min(18)];
        total = total.checked_add(read(whole)? * unit + read(fraction)? * unit / 10i128.pow(fraction.len() as u32))?;
        rest = tail;
        if rest.is_empty() {
            return (if text.starts_with('-') { -total } else { total }).try_into().ok();
        }
    }
}

/// As Go's `Duration.String`.
pub(crate) fn format(nanoseconds: i64) -> String {
    let sign = if nanoseconds < 0 { "-" } else { "" };
    let size = nanoseconds.unsigned_abs();
    let decimal = |amount: u64, places: u32| {
        let unit = 10u64.pow(places);
        let text = format!("{}.{:0width$}", amount / unit, amount % unit, width = places as usize);
        text.trim_end_matches('0').trim_end_matches('.').to_owned()
    };
    let minute = 60 * SECOND.unsigned_abs();
    match (size, size / minute) {
        (0, _) => "0s".into(),
        (..1_000, _) => format!("{sign}{size}ns"),
        (..1_000_000, _) => format!("{sign}{}\u{b5}s", decimal(size, 3)),
        (..1_000_000_000, _) => format!("{sign}{}ms", decimal(size, 6)),
        (_, 0) => format!("{sign}{}s", decimal(size, 9)),
        (_, minutes @ ..60) => format!("{sign}{minutes}m{}s", decimal(size % minute, 9)),
        (_, minutes) => format!("{sign}{}h{}m{}s", minutes / 60, minutes % 60, decimal(size % minute, 9)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_and_prints_as_go_does() {
        let cases = [("90m", "1h30m0s"), ("-1.5s", "-1.5s"), ("0", "0s"), (".5ms", "500µs"), ("1m10s", "1m10s")];
        for (text, printed) in cases {
            assert_eq!(parse(text).map(format).as_deref(), Some(printed));
        }
        for text in ["", "5", "1d", "s", ".s", "1.2.3s", "1h 2m", "9999999h"] {
            assert_eq!(parse(text), None, "{text}");
        }
    }
}
