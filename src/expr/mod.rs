//! The expression languages of policies, and the value types they share.

pub(crate) mod cel;
pub(crate) mod duration;
pub(crate) mod go;
pub(crate) mod image;
pub(crate) mod jmespath;
pub(crate) mod random;
pub(crate) mod regex;
pub(crate) mod template;
pub(crate) mod time;
pub(crate) mod x509;

pub(crate) use crate::resource::quantity;
