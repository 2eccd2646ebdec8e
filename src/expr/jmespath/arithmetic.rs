//! Kyverno's arithmetic on numbers, quantities and durations. Text is a quantity if it can be, so `5m` is not minutes.

use super::Result;
use super::functions::Type::{Any, List, Number};
use super::functions::{Call, Function, finite, invalid};
use crate::expr::duration::{self, SECOND};
use crate::expr::go;
use crate::expr::quantity::Quantity;
use crate::yaml::Value;

pub(super) const FUNCTIONS: &[Function] = &[
    Function("add", &[Any, Any], |call| compute(Operator::Add, call.value(0), call.value(1))),
    Function("divide", &[Any, Any], |call| compute(Operator::Divide, call.value(0), call.value(1))),
    Function("modulo", &[Any, Any], |call| compute(Operator::Modulo, call.value(0), call.value(1))),
    Function("multiply", &[Any, Any], |call| compute(Operator::Multiply, call.value(0), call.value(1))),
    Function("round", &[Number, Number], round),
    Function("subtract", &[Any, Any], |call| compute(Operator::Subtract, call.value(0), call.value(1))),
    Function("sum", &[List], |call| {
        let (first, rest) = call.items(0).split_first().ok_or_else(|| invalid("the list is empty"))?;
        rest.iter().try_fold(first.clone(), |sum, item| compute(Operator::Add, &sum, item))
    }),
];

#[derive(Clone, Copy)]
enum Operator {
    Add,
    Subtract,
    Multiply,
    Divide,
    Modulo,
}

#[derive(Clone, Copy)]
enum Operand {
    Scalar(f64),
    Amount(Quantity),
    Nanoseconds(i64),
}

impl Operand {
    fn read(value: &Value) -> Result<Self> {
        let scalar = value.as_f64().map(Self::Scalar);
        let amount = || Quantity::parse(value.text()).map(Self::Amount);
        let span = || duration::parse(value.text()).map(Self::Nanoseconds);
        scalar.or_else(amount).or_else(span).ok_or_else(|| invalid("operands must be numbers, quantities or durations"))
    }

    fn as_f64(self) -> f64 {
        match self {
            Self::Scalar(number) => number,
            Self::Amount(amount) => amount.as_f64(),
            Self::Nanoseconds(span) => (span / SECOND) as f64 + (span % SECOND) as f64 / SECOND as f64,
        }
    }
}

fn compute(operator: Operator, left: &Value, right: &Value) -> Result<Value> {
    use Operand::{Amount, Nanoseconds, Scalar};
    use Operator::{Add, Divide, Modulo, Multiply, Subtract};

    let (a, b) = (Operand::read(left)?, Operand::read(right)?);
    if matches!(operator, Divide | Modulo) && b.as_f64() == 0.0 {
        return Err(invalid("the divisor is zero"));
    }
    let text = |text: Option<String>| text.map(Value::from).ok_or_else(|| invalid("the result cannot be represented"));
    let amount = |amount: Option<Quantity>| text(amount.map(|amount| amount.to_string()));
    let span = |nanoseconds: Option<i64>| text(nanoseconds.map(duration::format));
    let seconds = |seconds: f64| span(Some((seconds * SECOND as f64) as i64));
    let factor = || Quantity::parse(&go::text(right));
    match (operator, a, b) {
        (Add, Scalar(a), Scalar(b)) => finite(a + b),
        (Add, Amount(a), Amount(b)) => amount(a.checked_add(b)),
        (Add, Nanoseconds(a), Nanoseconds(b)) => span(a.checked_add(b)),
        (Subtract, Scalar(a), Scalar(b)) => finite(a - b),
        (Subtract, Amount(a), Amount(b)) => amount(a.checked_sub(b)),
        (Subtract, Nanoseconds(a), Nanoseconds(b)) => span(a.checked_sub(b)),
        (Multiply, Scalar(a), Scalar(b)) => finite(a * b),
        (Multiply, Scalar(_), _) => compute(Multiply, right, left),
        (Multiply, Amount(a), Scalar(_)) => amount(factor().and_then(|b| a.checked_mul(b))),
        (Multiply, Nanoseconds(_), Scalar(b)) => seconds(a.as_f64() * b),
        (Divide, Scalar(_), Scalar(_)) | (Divide, Amount(_), Amount(_)) | (Divide, Nanoseconds(_), Nanoseconds(_)) => {
            finite(a.as_f64() / b.as_f64())
        }
        (Divide, Amount(a), Scalar(_)) => amount(factor().and_then(|b| a.checked_div(b))),
        (Divide, Nanoseconds(_), Scalar(b)) => seconds(a.as_f64() / b),
        (Modulo, Scalar(a), Scalar(b)) if a.fract() == 0.0 && b.fract() == 0.0 => finite(a % b),
        (Modulo, Scalar(_), Scalar(_)) => Err(invalid("operands must be whole numbers")),
        (Modulo, Amount(a), Amount(b)) => amount(a.checked_rem(b)),
        (Modulo, Nanoseconds(a), Nanoseconds(b)) => span(a.checked_rem(b)),
        _ => Err(invalid("the types of the operands do not go together")),
    }
}

fn round(call: &Call<'_>) -> Result<Value> {
    let places = call.value(1).as_i64().filter(|places| *places >= 0);
    let shift = 10f64.powf(places.ok_or_else(|| invalid("the places must be a whole number from 0"))? as f64);
    finite((call.number(0) * shift).round() / shift)
}
