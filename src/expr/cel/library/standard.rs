//! The bridge to the `cel` crate's functions and arithmetic, and the few standard functions that need our values.

use std::sync::LazyLock;

use cel::common::decls::{FunctionDecl, OverloadDecl};
use cel::common::types::{
    CelBool, CelBytes, CelDouble, CelInt, CelList, CelNull, CelString, CelTimestamp, CelUInt, Kind,
};
use cel::common::value::{CowVal, Val as Foreign};
use cel::{Env, ExecutionError, extensions};

use super::super::budget::Budget;
use super::super::tree::Operator;
use super::{Context, Dialect, Error, Function, Result, Val, function, method};

static ENV: LazyLock<Env> = LazyLock::new(|| {
    let mut env = Env::stdlib();
    for extension in [extensions::strings, extensions::math, extensions::network, extensions::encoders] {
        env.add_extension(extension).expect("the crate's own extensions do not clash");
    }
    env
});

pub(super) const FUNCTIONS: &[Function] = &[
    function("size", 1, size),
    method("size", 0, size),
    function("type", 1, |_, args| Ok(Val::of_type(args[0].type_name()))),
    function("string", 1, |_, args| own_text(&args[0]).map(Val::from)),
    function("optional.none", 0, |_, _| Ok(Val::NONE)),
    function("optional.of", 1, |_, args| Ok(Val::optional(Some(args[0].clone())))),
    function("optional.ofNonZeroValue", 1, |_, args| Ok(Val::optional((!is_zero(&args[0])).then(|| args[0].clone())))),
    method("hasValue", 0, |_, args| Ok(held(&args[0])?.is_some().into())),
    method("value", 0, |_, args| held(&args[0])?.ok_or_else(|| Error::failed("optional.none() dereference"))),
    function("optional.unwrap", 1, unwrap_all),
    method("unwrapOpt", 0, unwrap_all),
];

fn size(_: &mut Context, args: &[Val]) -> Result<Val> {
    let count = match &args[0] {
        Val::Str(text) => text.chars().count(),
        bytes @ Val::Foreign(value) if value.get_type().kind() == Kind::Bytes => byte_count(bytes),
        other => other.count().ok_or_else(|| Error::failed("no such overload: size"))?,
    };
    Ok(Val::Int(count as i64))
}

fn held(optional: &Val) -> Result<Option<Val>> {
    if let Val::Optional(value) = optional { Ok(value.as_deref().cloned()) } else { Err(Error::NoOverload) }
}

fn unwrap_all(context: &mut Context, args: &[Val]) -> Result<Val> {
    super::lists::traverse(context, &args[0])?.filter_map(|item| held(&item).transpose()).collect()
}

fn is_zero(value: &Val) -> bool {
    value.count() == Some(0)
        || value.count().is_none()
            && lend(value).is_ok_and(|value| value.as_zeroer().is_some_and(|it| it.is_zero_value()))
}

/// As Go's `%g`.
fn shortest(number: f64) -> String {
    match number {
        f64::INFINITY => "+Inf".into(),
        f64::NEG_INFINITY => "-Inf".into(),
        _ if number == 0.0 || number.is_nan() => number.to_string(),
        _ => crate::expr::go::text(&crate::yaml::Value::Float(number)).into(),
    }
}

/// The length of text or bytes; zero for anything else.
pub(in super::super) fn byte_count(value: &Val) -> usize {
    match value {
        Val::Str(text) => text.len(),
        Val::Foreign(value) => value.downcast_ref::<CelBytes>().map_or(0, |bytes| bytes.inner().len()),
        _ => 0,
    }
}

pub(super) fn find(dialect: Dialect, name: &str, member: bool, count: usize) -> Option<&'static FunctionDecl> {
    if dialect == Dialect::Kubernetes && (name.starts_with("math.") || name.starts_with("base64.")) {
        return None;
    }
    let fits = |overload: &OverloadDecl| overload.is_member_function() == member && overload.arg_types().len() == count;
    ENV.function(name).filter(|declaration| declaration.overloads().any(fits))
}

pub(super) fn call(declaration: &FunctionDecl, member: bool, arguments: &[Val], budget: &Budget) -> Result<Val> {
    budget.cost(arguments.last().map_or(0, |last| byte_count(last).saturating_sub(1) / 10))?;
    invoke(declaration, member, arguments)
}

/// Calls the crate's function `name`.
pub(super) fn call_named(name: &str, member: bool, arguments: &[Val]) -> Result<Val> {
    invoke(ENV.function(name).ok_or(Error::NoOverload)?, member, arguments)
}

fn invoke(declaration: &FunctionDecl, member: bool, arguments: &[Val]) -> Result<Val> {
    let lent = arguments.iter().map(lend).collect::<Result<Vec<_>>>()?;
    let overload = declaration.find_overload(member, &lent).ok_or(Error::NoOverload)?;
    overload(lent).map(|result| adopt(result.as_ref())).map_err(|error| match (declaration.name.as_str(), arguments) {
        (to @ ("int" | "uint" | "double" | "bool"), [Val::Str(_)]) => conversion_error(to),
        ("duration", [Val::Str(_)]) => conversion_error("google.protobuf.Duration"),
        ("timestamp", [Val::Str(_)]) => conversion_error("google.protobuf.Timestamp"),
        _ => translate(error),
    })
}

fn conversion_error(to: &str) -> Error {
    Error::failed(format_args!("type conversion error from 'string' to '{to}'"))
}

/// What `string()` gives.
pub(in super::super) fn to_text(value: &Val) -> Result<String> {
    own_text(value).or_else(|_| call_named("string", false, std::slice::from_ref(value))?.text().map(String::from))
}

/// The texts that cel-go and the crate write differently: doubles, and times outside UTC.
fn own_text(value: &Val) -> Result<String> {
    if let Val::Double(number) = value {
        return Ok(shortest(*number));
    }
    let time = value.as_foreign()?.downcast_ref::<CelTimestamp>().ok_or(Error::NoOverload)?.inner();
    if time.offset().local_minus_utc() == 0 {
        return Err(Error::NoOverload);
    }
    let local = to_text(&Val::foreign(CelTimestamp::from(time.naive_local().and_utc().fixed_offset())))?;
    Ok(local.replace('Z', &time.offset().to_string()))
}

pub(in super::super) fn arithmetic(operator: Operator, left: &Val, right: &Val) -> Result<Val> {
    let (left, right) = (lend(left)?, lend(right)?);
    let result = match operator {
        Operator::Add => left.as_adder().map(|left| left.add(right.as_ref())),
        Operator::Subtract => left.as_subtractor().map(|left| left.sub(right.as_ref())),
        Operator::Multiply => left.as_multiplier().map(|left| left.mul(right.as_ref())),
        Operator::Divide => left.as_divider().map(|left| left.div(right.as_ref())),
        _ => left.as_modder().map(|left| left.modulo(right.as_ref())),
    };
    result.ok_or(Error::NoOverload)?.map(|result| adopt(result.as_ref())).map_err(translate)
}

pub(in super::super) fn negate(value: &Val) -> Result<Val> {
    let negated = lend(value)?.as_negator().ok_or(Error::NoOverload)?.negate().map_err(translate)?;
    Ok(adopt(negated.as_ref()))
}

/// The crate's view of a scalar, or of a list of scalars.
fn lend(value: &Val) -> Result<CowVal<'_, 'static>> {
    Ok(match value {
        Val::Null => CowVal::owned(CelNull),
        Val::Bool(truth) => CowVal::owned(CelBool::from(*truth)),
        Val::Int(number) => CowVal::owned(CelInt::from(*number)),
        Val::Uint(number) => CowVal::owned(CelUInt::from(*number)),
        Val::Double(number) => CowVal::owned(CelDouble::from(*number)),
        Val::Str(text) => CowVal::owned(CelString::from(String::from(text.as_str()))),
        Val::Foreign(value) => CowVal::Borrowed(&**value),
        Val::List(items) if items.iter().all(|item| item.count().is_none()) => {
            let items = items.iter().map(|item| Ok(lend(item)?.into_owned()));
            CowVal::owned(CelList::from(items.collect::<Result<Vec<_>>>()?))
        }
        _ => return Err(Error::NoOverload),
    })
}

/// Ours for one of the crate's values.
pub(in super::super) fn adopt(value: &(dyn Foreign + 'static)) -> Val {
    let ours = match value.get_type().kind() {
        Kind::Boolean => value.downcast_ref::<CelBool>().map(|truth| Val::Bool(*truth.inner())),
        Kind::Int => value.downcast_ref::<CelInt>().map(|number| Val::Int(*number.inner())),
        Kind::UInt => value.downcast_ref::<CelUInt>().map(|number| Val::Uint(*number.inner())),
        Kind::Double => value.downcast_ref::<CelDouble>().map(|number| Val::Double(*number.inner())),
        Kind::String => value.downcast_ref::<CelString>().map(|text| text.inner().into()),
        Kind::List => {
            value.downcast_ref::<CelList>().map(|list| list.inner().iter().map(|item| adopt(&**item)).collect())
        }
        Kind::NullType => None,
        _ => Some(Val::Foreign(value.clone_as_boxed().into())),
    };
    ours.unwrap_or(Val::Null)
}

fn translate(error: ExecutionError) -> Error {
    match error {
        ExecutionError::FunctionError { message, .. } => Error::Failed(message),
        ExecutionError::DivisionByZero(_) => Error::failed("division by zero"),
        ExecutionError::RemainderByZero(_) => Error::failed("modulus by zero"),
        ExecutionError::Overflow(_, cel::Value::UInt(_), _) => Error::failed("unsigned integer overflow"),
        ExecutionError::Overflow(..) => Error::failed("integer overflow"),
        _ => Error::NoOverload,
    }
}
