//! Points in time as Go's `time` package reads and prints them.

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::Offset;

use super::duration::SECOND;

pub(crate) const RFC_3339: &str = "2006-01-02T15:04:05Z07:00";
/// Go rounds times by their distance from the year 1.
const SECONDS_FROM_YEAR_ONE_TO_EPOCH: i128 = 62_135_596_800;
const MONTHS: &str = "January February March April May June July August September October November December";
const DAYS: &str = "Sunday Monday Tuesday Wednesday Thursday Friday Saturday";
/// The fields of Go's reference time. Where one begins another, the longer comes first.
const FIELDS: [&str; 31] = [
    "January",
    "Jan",
    "Monday",
    "Mon",
    "MST",
    "2006",
    "002",
    "01",
    "02",
    "03",
    "04",
    "05",
    "06",
    "15",
    "1",
    "2",
    "_2",
    "3",
    "4",
    "5",
    "PM",
    "pm",
    "Z07:00:00",
    "Z07:00",
    "Z0700",
    "Z07",
    "-07:00:00",
    "-07:00",
    "-0700",
    "-07",
    " ",
];

/// An instant, and the offset it was written with.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Time {
    pub instant: Timestamp,
    offset: Offset,
}

impl Time {
    pub(crate) fn utc(instant: Timestamp) -> Self {
        Self { instant, offset: Offset::UTC }
    }

    /// Reads `text` by a layout that spells Go's reference time, such as `Mon Jan 2 15:04:05 2006`.
    pub(crate) fn parse(mut layout: &str, text: &str) -> Option<Self> {
        let mut reader = Reader { rest: text, month: 1, day: 1, ..Reader::default() };
        while let Some(next) = layout.chars().next() {
            let field = FIELDS.iter().find(|field| layout.starts_with(**field) && !layout.starts_with("_2006"));
            layout = &layout[field.map_or(next.len_utf8(), |field| field.len())..];
            match field {
                Some(&" ") => {
                    layout = layout.trim_start_matches(' ');
                    reader.rest = reader.rest.strip_prefix(' ')?.trim_start_matches(' ');
                }
                Some(field @ (&"05" | &"5")) => {
                    reader.second = reader.number(field.len(), 2)?;
                    reader.fraction();
                    let digits = layout.strip_prefix(['.', ',']).filter(|rest| rest.starts_with(['0', '9']));
                    layout = digits.map_or(layout, |digits| digits.trim_start_matches(['0', '9']));
                }
                Some(field) => reader.field(field)?,
                None => reader.rest = reader.rest.strip_prefix(next)?,
            }
        }
        reader.finish()
    }

    fn civil(self) -> DateTime {
        self.offset.to_datetime(self.instant)
    }

    /// RFC 3339, in whole seconds.
    pub(crate) fn format(self) -> String {
        let minutes = self.offset.seconds() / 60;
        let sign = if minutes < 0 { '-' } else { '+' };
        let zone = format!("{sign}{:02}:{:02}", minutes.abs() / 60, minutes.abs() % 60);
        format!("{}{}", self.civil().strftime("%Y-%m-%dT%H:%M:%S"), if minutes == 0 { "Z" } else { &zone })
    }

    /// The schedule that fires at this minute, day, month and weekday.
    pub(crate) fn to_cron(self) -> String {
        let at = self.civil();
        format!("{} {} {} {} {}", at.minute(), at.hour(), at.day(), at.month(), at.weekday().to_sunday_zero_offset())
    }

    pub(crate) fn checked_add(self, nanoseconds: i64) -> Option<Self> {
        Some(Self { instant: self.instant.checked_add(jiff::SignedDuration::from_nanos(nanoseconds)).ok()?, ..self })
    }

    /// Rounds down to a multiple of `nanoseconds`.
    pub(crate) fn truncate(self, nanoseconds: i64) -> Option<Self> {
        let since_year_one = self.instant.as_nanosecond() + SECONDS_FROM_YEAR_ONE_TO_EPOCH * i128::from(SECOND);
        self.checked_add(-(since_year_one.rem_euclid(nanoseconds.max(1).into()) as i64))
    }

    /// Nanoseconds since `earlier`. As in Go, they stop at about 292 years.
    pub(crate) fn since(self, earlier: Self) -> i64 {
        (self.instant.as_nanosecond() - earlier.instant.as_nanosecond()).clamp(i64::MIN.into(), i64::MAX.into()) as i64
    }
}

#[derive(Default)]
struct Reader<'a> {
    rest: &'a str,
    year: i32,
    month: i32,
    day: i32,
    day_of_year: Option<i32>,
    hour: i32,
    is_afternoon: Option<bool>,
    minute: i32,
    second: i32,
    nanosecond: i32,
    offset_seconds: i32,
}

impl<'a> Reader<'a> {
    fn take(&mut self, most: usize, accepts: fn(&u8) -> bool) -> &'a str {
        let (taken, rest) = self.rest.split_at(self.rest.bytes().take(most).take_while(accepts).count());
        self.rest = rest;
        taken
    }

    fn number(&mut self, fewest: usize, most: usize) -> Option<i32> {
        Some(self.take(most, u8::is_ascii_digit)).filter(|digits| digits.len() >= fewest)?.parse().ok()
    }

    fn fraction(&mut self) {
        let digits = self.rest.strip_prefix(['.', ',']).filter(|rest| rest.starts_with(|c: char| c.is_ascii_digit()));
        if let Some(digits) = digits {
            self.rest = digits;
            self.nanosecond = format!("{:0<9.9}", self.take(usize::MAX, u8::is_ascii_digit)).parse().unwrap_or(0);
        }
    }

    /// The position of the next word among `names`, counted from 1.
    fn name(&mut self, names: &'static str, is_short: bool) -> Option<i32> {
        let mut names = names.split(' ').map(|name| if is_short { &name[..3] } else { name }).zip(1..);
        let is_next = |name: &str| self.rest.get(..name.len()).is_some_and(|next| next.eq_ignore_ascii_case(name));
        let (name, position) = names.find(|(name, _)| is_next(name))?;
        self.rest = &self.rest[name.len()..];
        Some(position)
    }

    fn field(&mut self, field: &str) -> Option<()> {
        match field {
            "January" | "Jan" => self.month = self.name(MONTHS, field == "Jan")?,
            "Monday" | "Mon" => self.name(DAYS, field == "Mon").map(drop)?,
            "PM" | "pm" => self.is_afternoon = Some(self.name("AM PM", false)? == 2),
            // A zone's name alone gives no offset in Go.
            "MST" => (self.take(5, u8::is_ascii_uppercase).len() >= 3).then_some(())?,
            "2006" => self.year = self.number(4, 4)?,
            "06" => self.year = self.number(2, 2).map(|year| year + if year >= 69 { 1900 } else { 2000 })?,
            "01" | "1" => self.month = self.number(field.len(), 2)?,
            "02" | "2" => self.day = self.number(field.len(), 2)?,
            "_2" => {
                self.take(1, |byte| *byte == b' ');
                self.day = self.number(1, 2)?;
            }
            "002" => self.day_of_year = Some(self.number(3, 3)?),
            "15" => self.hour = self.number(1, 2)?,
            "03" | "3" => self.hour = self.number(field.len(), 2).filter(|hour| *hour <= 12)?,
            "04" | "4" => self.minute = self.number(field.len(), 2)?,
            zone => self.zone(zone)?,
        }
        Some(())
    }

    fn zone(&mut self, field: &str) -> Option<()> {
        let sign = match self.take(1, |byte| matches!(byte, b'Z' | b'+' | b'-')) {
            "Z" if field.starts_with('Z') => return Some(()),
            "+" => 1,
            "-" => -1,
            _ => return None,
        };
        for unit in [3600, 60, 1].into_iter().take(field.matches(|c: char| c.is_ascii_digit()).count() / 2) {
            if unit != 3600 && field.contains(':') {
                self.rest = self.rest.strip_prefix(':')?;
            }
            self.offset_seconds += sign * unit * self.number(2, 2)?;
        }
        Some(())
    }

    fn finish(self) -> Option<Time> {
        let hour = self.is_afternoon.map_or(self.hour, |is_afternoon| self.hour % 12 + 12 * i32::from(is_afternoon));
        let [month, day, hour, minute, second] =
            [self.month, self.day, hour, self.minute, self.second].map(|two_digits| two_digits as i8);
        let mut civil = DateTime::new(self.year as i16, month, day, hour, minute, second, self.nanosecond).ok()?;
        if let Some(day) = self.day_of_year {
            civil = civil.with().day_of_year(day as i16).build().ok()?;
        }
        let offset = Offset::from_seconds(self.offset_seconds).ok()?;
        self.rest.is_empty().then_some(Time { instant: offset.to_timestamp(civil).ok()?, offset })
    }
}
