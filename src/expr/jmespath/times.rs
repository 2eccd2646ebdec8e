//! Kyverno's functions on times. The present is the run's, in UTC.

use jiff::Timestamp;

use super::Result;
use super::functions::Type::Text;
use super::functions::{Call, Function, invalid};
use crate::expr::duration;
use crate::expr::time::{RFC_3339, Time};
use crate::yaml::Value;

pub(super) const FUNCTIONS: &[Function] = &[
    Function("time_add", &[Text, Text], |call| formatted(time(call, 0)?.checked_add(span(call, 1)?))),
    Function("time_after", &[Text, Text], |call| Ok((time(call, 0)?.instant > time(call, 1)?.instant).into())),
    Function("time_before", &[Text, Text], |call| Ok((time(call, 0)?.instant < time(call, 1)?.instant).into())),
    Function("time_between", &[Text, Text, Text], |call| {
        let (it, start, end) = (time(call, 0)?.instant, time(call, 1)?.instant, time(call, 2)?.instant);
        Ok((start < it && it < end).into())
    }),
    Function("time_diff", &[Text, Text], |call| Ok(duration::format(time(call, 1)?.since(time(call, 0)?)).into())),
    Function("time_now", &[], |call| Ok(now(call).format().into())),
    Function("time_now_utc", &[], |call| Ok(now(call).format().into())),
    Function("time_parse", &[Text, Text], parse),
    Function("time_since", &[Text, Text, Text], since),
    Function("time_to_cron", &[Text], |call| Ok(time(call, 0)?.to_cron().into())),
    Function("time_truncate", &[Text, Text], |call| formatted(time(call, 0)?.truncate(span(call, 1)?))),
    Function("time_utc", &[Text], |call| Ok(Time::utc(time(call, 0)?.instant).format().into())),
];

fn now(call: &Call<'_>) -> Time {
    Time::utc(call.scope.now())
}

fn read(layout: &str, call: &Call<'_>, at: usize) -> Result<Time> {
    Time::parse(layout, call.text(at))
        .ok_or_else(|| invalid(format!("argument {} does not fit the time layout", at + 1)))
}

fn time(call: &Call<'_>, at: usize) -> Result<Time> {
    read(RFC_3339, call, at)
}

fn span(call: &Call<'_>, at: usize) -> Result<i64> {
    duration::parse(call.text(at)).ok_or_else(|| invalid(format!("argument {} is not a duration", at + 1)))
}

fn formatted(time: Option<Time>) -> Result<Value> {
    Ok(time.ok_or_else(|| invalid("the time is out of range"))?.format().into())
}

/// A layout that is itself a number asks for seconds since 1970.
fn parse(call: &Call<'_>) -> Result<Value> {
    if call.text(0).parse::<i64>().is_err() {
        return formatted(Some(read(call.text(0), call, 1)?));
    }
    let seconds = call.text(1).parse().map_err(|_| invalid("argument 2 is not a number of seconds"))?;
    formatted(Timestamp::from_second(seconds).ok().map(Time::utc))
}

fn since(call: &Call<'_>) -> Result<Value> {
    let layout = if call.text(0).is_empty() { RFC_3339 } else { call.text(0) };
    let end = if call.text(2).is_empty() { now(call) } else { read(layout, call, 2)? };
    Ok(duration::format(end.since(read(layout, call, 1)?)).into())
}
