//! Resolves the names in an expression, so that mistakes show before anything is evaluated.

use cel::IdedExpr;
use cel::common::ast::{CallExpr, EntryExpr, Expr, IdedEntryExpr, SourceInfo, operators as op};

use super::library::{self, Callee, authorizer, standard};
use super::parse::{Problem, parse};
use super::tree::{Entry, Field, Fold, Loop, Node, Operator, Root};
use super::{Dialect, Global, Program, Val};
use crate::diagnostic::closest;
use crate::yaml::Str;

/// How deep an expression and its variables may nest together, which bounds the stack.
const MOST_DEPTH: usize = 400;

const GLOBALS: [(&str, Global); 6] = [
    ("object", Global::Object),
    ("oldObject", Global::OldObject),
    ("request", Global::Request),
    ("params", Global::Params),
    ("namespaceObject", Global::NamespaceObject),
    ("exceptions", Global::Exceptions),
];

const TYPES: &str = "bool bytes double int list map null_type optional_type string type uint \
    google.protobuf.Duration google.protobuf.Timestamp net.IP net.CIDR";

/// The names that a policy's expressions may use.
#[derive(Debug)]
pub(crate) struct Declarations {
    pub dialect: Dialect,
    has_params: bool,
    pub(super) variables: Vec<(Str, Program)>,
}

impl Declarations {
    pub(crate) fn new(dialect: Dialect, has_params: bool) -> Self {
        Self { dialect, has_params, variables: Vec::new() }
    }

    /// Makes `variables.NAME` known to the expressions compiled from now on.
    pub(crate) fn declare(&mut self, name: &str, program: Program) {
        self.variables.push((name.into(), program));
    }

    pub(crate) fn compile(&self, source: &str) -> Result<Program, Problem> {
        let (tree, info) = parse(source)?;
        let mut compiler = Compiler { declarations: self, info: &info, locals: Vec::new(), depth: 0, deepest: 0 };
        Ok(Program { root: compiler.node(&tree)?, depth: compiler.deepest })
    }
}

impl Default for Program {
    /// Stands in for an expression that did not compile, so that the rest can still be checked.
    fn default() -> Self {
        Self { root: Node::Constant(Val::Null), depth: 0 }
    }
}

struct Compiler<'a> {
    declarations: &'a Declarations,
    info: &'a SourceInfo,
    locals: Vec<&'a str>,
    depth: usize,
    deepest: usize,
}

type Compiled<T = Node> = Result<T, Problem>;

impl<'a> Compiler<'a> {
    /// The parser places a call at its bracket and a field at its dot, so `word` is looked for nearby.
    fn problem(&self, at: &IdedExpr, word: &str, message: String, help: impl Into<String>) -> Problem {
        let source = &self.info.source;
        let near = source.floor_char_boundary(self.info.offset_for(at.id).map_or(0, |(start, _)| start as usize));
        let found = match at.expr {
            Expr::Call(_) | Expr::Struct(_) => source[..near].rfind(word),
            _ => source[near..].find(word).map(|after| near + after),
        };
        Problem { offset: found.unwrap_or(near), message, help: help.into() }
    }

    fn unknown<'n>(&self, at: &IdedExpr, what: &str, name: &str, known: impl IntoIterator<Item = &'n str>) -> Problem {
        let help = match closest(name, known) {
            Some(meant) if meant != name => format!("did you mean `{meant}`?"),
            _ => "docs/cel.md lists what each kind of policy may use".into(),
        };
        self.problem(at, name.rsplit('.').next().unwrap_or(name), format!("unknown {what} `{name}`"), help)
    }

    fn reach(&mut self, at: &IdedExpr, further: usize) -> Compiled<()> {
        self.deepest = self.deepest.max(self.depth + further);
        if self.deepest > MOST_DEPTH {
            let message = format!("the expression and its variables nest more than {MOST_DEPTH} deep");
            return Err(self.problem(at, "", message, "simplify it"));
        }
        Ok(())
    }

    fn node(&mut self, expr: &'a IdedExpr) -> Compiled {
        self.depth += 1;
        self.reach(expr, 0)?;
        let node = match &expr.expr {
            Expr::Literal(literal) => Ok(Node::Constant(standard::adopt(literal.to_val().as_ref()))),
            Expr::Ident(name) => self.name(expr, name),
            Expr::Select(select) => self.select(expr, &select.operand, &select.field, false),
            Expr::Call(call) => self.call(expr, call),
            Expr::List(list) => self.list(list),
            Expr::Map(map) => self.map(&map.entries),
            Expr::Struct(fields) => self.structure(expr, &fields.type_name, &fields.entries),
            Expr::Comprehension(_) | Expr::Unspecified => Err(self.unknown(expr, "expression", "", [])),
        };
        self.depth -= 1;
        node
    }

    fn nodes<const N: usize>(&mut self, exprs: [&'a IdedExpr; N]) -> Compiled<Box<[Node; N]>> {
        let mut nodes = Box::new([const { Node::Constant(Val::Null) }; N]);
        for (node, expr) in nodes.iter_mut().zip(exprs) {
            *node = self.node(expr)?;
        }
        Ok(nodes)
    }

    fn name(&mut self, at: &IdedExpr, name: &str) -> Compiled {
        if let Some(depth) = self.locals.iter().rev().position(|local| *local == name) {
            return Ok(Node::Select(Root::Local(depth), Vec::new()));
        }
        let name = name.trim_start_matches('.');
        let Declarations { dialect, has_params, .. } = *self.declarations;
        match GLOBALS.iter().find(|(known, _)| *known == name) {
            Some((_, Global::Params)) if !has_params => Err(self.problem(
                at,
                name,
                "`params` is not set for this policy".into(),
                "give the policy a `paramKind`",
            )),
            Some(&(_, global)) if global != Global::Exceptions || dialect == Dialect::Kyverno => {
                Ok(Node::Select(Root::Global(global), Vec::new()))
            }
            _ if name == "authorizer" => Ok(Node::Constant(authorizer::root(false))),
            _ if name == "http" && dialect == Dialect::Kyverno => Ok(Node::Constant(library::http_client())),
            _ if name == "variables" => {
                Err(self.problem(at, name, "`variables` needs a name after it".into(), "write `variables.NAME`"))
            }
            _ if is_type(name) => Ok(Node::Constant(Val::of_type(name))),
            _ => {
                let known = GLOBALS.iter().map(|(known, _)| *known).chain(["variables"]);
                Err(self.unknown(at, "name", name, known.chain(self.locals.iter().copied())))
            }
        }
    }

    /// `expr` as dotted names, unless they start with a local.
    fn qualified(&self, expr: &IdedExpr) -> Option<String> {
        match &expr.expr {
            Expr::Ident(name) => (!self.locals.contains(&name.as_str())).then(|| name.clone()),
            Expr::Select(select) => Some(format!("{}.{}", self.qualified(&select.operand)?, select.field)),
            _ => None,
        }
    }

    fn select(&mut self, at: &IdedExpr, operand: &'a IdedExpr, name: &str, optional: bool) -> Compiled {
        match self.qualified(operand).as_deref() {
            Some("variables") => return self.variable(at, name, optional),
            Some("authorizer") if name == "requestResource" => return Ok(Node::Constant(authorizer::root(true))),
            Some(prefix @ ("google.protobuf" | "net")) if is_type(&format!("{prefix}.{name}")) => {
                return Ok(Node::Constant(Val::of_type(&format!("{prefix}.{name}"))));
            }
            _ => {}
        }
        let (root, mut fields) = match self.node(operand)? {
            Node::Select(root, fields) => (root, fields),
            other => (Root::Value(Box::new(other)), Vec::new()),
        };
        fields.push(Field { name: name.into(), optional });
        Ok(Node::Select(root, fields))
    }

    fn variable(&mut self, at: &IdedExpr, name: &str, optional: bool) -> Compiled {
        let variables = &self.declarations.variables;
        let Some(index) = variables.iter().rposition(|(known, _)| known == name) else {
            let help = closest(name, variables.iter().map(|(known, _)| known.as_str()))
                .map_or("define it under `variables`, before its first use".into(), |meant| {
                    format!("did you mean `{meant}`?")
                });
            return Err(self.problem(at, name, format!("unknown variable `{name}`"), help));
        };
        self.reach(at, variables[index].1.depth)?;
        let node = Node::Select(Root::Variable(index), Vec::new());
        Ok(match Callee::find(self.declarations.dialect, "optional.of", false, 1) {
            Some(wrap) if optional => Node::Call(wrap, vec![node]),
            _ => node,
        })
    }

    fn list(&mut self, list: &'a cel::common::ast::ListExpr) -> Compiled {
        let mut entries = Vec::with_capacity(list.elements.len());
        for (at, element) in list.elements.iter().enumerate() {
            entries
                .push(Entry { value: self.node(element)?, optional: list.optional_indices.binary_search(&at).is_ok() });
        }
        let constant = |entry: &Entry| match &entry.value {
            Node::Constant(value) if !entry.optional => Some(value.clone()),
            _ => None,
        };
        Ok(entries.iter().map(constant).collect::<Option<Val>>().map_or(Node::List(entries), Node::Constant))
    }

    fn map(&mut self, entries: &'a [IdedEntryExpr]) -> Compiled {
        let entry = |entry: &'a IdedEntryExpr| {
            let (key, value, optional) = match &entry.expr {
                EntryExpr::MapEntry(entry) => (self.node(&entry.key)?, &entry.value, entry.optional),
                EntryExpr::StructField(entry) => {
                    (Node::Constant(entry.field.as_str().into()), &entry.value, entry.optional)
                }
            };
            Ok((key, Entry { value: self.node(value)?, optional }))
        };
        entries.iter().map(entry).collect::<Compiled<_>>().map(Node::Map)
    }

    fn structure(&mut self, at: &IdedExpr, name: &str, entries: &'a [IdedEntryExpr]) -> Compiled {
        const PATCH_FIELDS: [&str; 4] = ["op", "path", "from", "value"];
        if name != "JSONPatch" && name.split('.').next() != Some("Object") {
            return Err(self.unknown(at, "type", name, ["Object", "JSONPatch"]));
        }
        for entry in entries.iter().filter(|_| name == "JSONPatch") {
            if let EntryExpr::StructField(entry) = &entry.expr
                && !PATCH_FIELDS.contains(&entry.field.as_str())
            {
                let message = format!("`JSONPatch` has no field `{}`", entry.field);
                return Err(self.problem(at, name, message, "its fields are `op`, `path`, `from` and `value`"));
            }
        }
        self.map(entries)
    }

    fn call(&mut self, at: &'a IdedExpr, call: &'a CallExpr) -> Compiled {
        let name = call.func_name.as_str();
        let Some(target) = call.target.as_deref() else {
            return self.operator(at, name, &call.args).unwrap_or_else(|| self.function(at, name, None, &call.args));
        };
        let dialect = self.declarations.dialect;
        if let Some(prefix) = self.qualified(target).filter(|prefix| library::is_namespace(prefix)) {
            return match (prefix.as_str(), name, &call.args[..]) {
                ("cel", "bind", [local, value, body]) if dialect == Dialect::Kyverno => {
                    Ok(Node::Bind(Box::new([self.node(value)?, self.scoped(std::slice::from_ref(local), body)?])))
                }
                _ => self.function(at, &format!("{prefix}.{name}"), None, &call.args),
            };
        }
        match (name, &call.args[..]) {
            ("orValue" | "or", [other]) => {
                Ok(Node::Otherwise { unwrap: name == "orValue", operands: self.nodes([target, other])? })
            }
            ("optMap" | "optFlatMap", [local, body]) => {
                let operands = Box::new([self.node(target)?, self.scoped(std::slice::from_ref(local), body)?]);
                Ok(Node::MapOptional { wrap: name == "optMap", operands })
            }
            (_, arguments) => match comprehension(name, arguments.len()) {
                Some((fold, locals)) => self.comprehension(fold, target, arguments.split_at(locals)),
                None => self.function(at, name, Some(target), arguments),
            },
        }
    }

    fn operator(&mut self, at: &'a IdedExpr, name: &str, operands: &'a [IdedExpr]) -> Option<Compiled> {
        Some(match (name, operands) {
            ("has", [operand]) => self.has(at, operand),
            ("dyn", [operand]) => self.node(operand),
            (op::LOGICAL_NOT, [operand]) => self.node(operand).map(Box::new).map(Node::Not),
            (op::NEGATE, [operand]) => self.node(operand).map(Box::new).map(Node::Negate),
            (op::CONDITIONAL, [a, b, c]) => self.nodes([a, b, c]).map(Node::Conditional),
            (op::LOGICAL_AND | op::LOGICAL_OR, [a, b]) => {
                self.nodes([a, b]).map(|terms| logic(name == op::LOGICAL_OR, *terms))
            }
            (op::OPT_SELECT | op::INDEX | op::OPT_INDEX, [target, index]) => {
                self.index(at, target, index, name != op::INDEX)
            }
            (_, [a, b]) => {
                let operator = binary_operator(name)?;
                self.nodes([a, b]).map(|operands| Node::Binary(operator, operands))
            }
            _ => return None,
        })
    }

    fn index(&mut self, at: &IdedExpr, target: &'a IdedExpr, index: &'a IdedExpr, optional: bool) -> Compiled {
        match self.node(index)? {
            Node::Constant(Val::Str(name)) => self.select(at, target, &name, optional),
            index => Ok(Node::Index { target: Box::new(self.node(target)?), index: Box::new(index), optional }),
        }
    }

    fn has(&mut self, at: &IdedExpr, operand: &'a IdedExpr) -> Compiled {
        match (&operand.expr, self.node(operand)?) {
            (Expr::Select(_), Node::Select(_, fields)) if fields.is_empty() => Ok(Node::Constant(true.into())),
            (Expr::Select(_), Node::Select(root, fields)) => Ok(Node::Has(root, fields)),
            _ => {
                let help = "write `has(a.b)`, or `'b' in a` for a key that is not a plain name";
                Err(self.problem(at, "has", "`has` takes a field selection".into(), help))
            }
        }
    }

    /// Compiles `body` with `locals` in scope.
    fn scoped(&mut self, locals: &'a [IdedExpr], body: &'a IdedExpr) -> Compiled {
        let outer = self.locals.len();
        for local in locals {
            let Expr::Ident(name) = &local.expr else {
                return Err(self.problem(
                    local,
                    "",
                    "this argument must be a simple name".into(),
                    "name the item first, as in `all(c, ...)`",
                ));
            };
            self.locals.push(name);
        }
        let node = self.node(body);
        self.locals.truncate(outer);
        node
    }

    fn comprehension(
        &mut self,
        fold: Fold,
        range: &'a IdedExpr,
        (locals, rest): (&'a [IdedExpr], &'a [IdedExpr]),
    ) -> Compiled {
        let range = self.node(range)?;
        let filter = if rest.len() == 2 { Some(self.scoped(locals, &rest[0])?) } else { None };
        let body = self.scoped(locals, &rest[rest.len() - 1])?;
        Ok(Node::Loop(Box::new(Loop { fold, range, paired: locals.len() == 2, filter, body })))
    }

    fn function(
        &mut self,
        at: &IdedExpr,
        name: &str,
        target: Option<&'a IdedExpr>,
        arguments: &'a [IdedExpr],
    ) -> Compiled {
        let mut nodes =
            target.into_iter().chain(arguments).map(|expr| self.node(expr)).collect::<Compiled<Vec<_>>>()?;
        let Some(callee) = Callee::find(self.declarations.dialect, name, target.is_some(), nodes.len()) else {
            return Err(self.no_function(at, name, target.is_some(), nodes.len()));
        };
        if let Some(Node::Constant(pattern @ Val::Str(_))) = nodes.get_mut(1).filter(|_| library::takes_pattern(name)) {
            *pattern = library::compiled_pattern(pattern).map_err(|error| {
                self.problem(
                    &arguments[usize::from(target.is_none())],
                    "",
                    error.to_string(),
                    "correct the pattern; its syntax is RE2's",
                )
            })?;
        }
        Ok(Node::Call(callee, nodes))
    }

    fn no_function(&self, at: &IdedExpr, name: &str, member: bool, count: usize) -> Problem {
        let word = name.rsplit('.').next().unwrap_or(name);
        let dialect = self.declarations.dialect;
        let exists = |count| {
            Callee::find(dialect, name, member, count).is_some() || member && comprehension(name, count).is_some()
        };
        if dialect == Dialect::Kubernetes
            && (name == "cel.bind" || Callee::find(Dialect::Kyverno, name, member, count).is_some())
        {
            let message = format!("Kubernetes has no function `{name}`");
            self.problem(at, word, message, "only the policies.kyverno.io kinds have it")
        } else if (0..6).any(exists) {
            let message = format!("`{name}` does not take this many arguments");
            self.problem(at, word, message, "docs/cel.md lists the functions")
        } else {
            self.unknown(at, "function", name, library::names())
        }
    }
}

fn is_type(name: &str) -> bool {
    TYPES.split_whitespace().any(|known| known == name)
}

/// Joins chains of one operator into one node.
fn logic(stops_at: bool, operands: [Node; 2]) -> Node {
    let terms = operands.into_iter().flat_map(|operand| match operand {
        Node::Logic { stops_at: inner, terms } if inner == stops_at => terms,
        other => vec![other],
    });
    Node::Logic { stops_at, terms: terms.collect() }
}

/// What a macro folds into, and how many of its arguments are names.
fn comprehension(name: &str, arguments: usize) -> Option<(Fold, usize)> {
    Some(match (name, arguments) {
        ("all", 2 | 3) => (Fold::All, arguments - 1),
        ("exists", 2 | 3) => (Fold::Exists, arguments - 1),
        ("exists_one" | "existsOne", 2 | 3) => (Fold::ExistsOne, arguments - 1),
        ("filter", 2) => (Fold::Filter, 1),
        ("map", 2 | 3) => (Fold::List, 1),
        ("sortBy", 2) => (Fold::SortBy, 1),
        ("transformList", 3 | 4) => (Fold::List, 2),
        ("transformMap", 3 | 4) => (Fold::Map, 2),
        ("transformMapEntry", 3 | 4) => (Fold::MapEntries, 2),
        _ => return None,
    })
}

fn binary_operator(name: &str) -> Option<Operator> {
    Some(match name {
        op::EQUALS => Operator::Equal,
        op::NOT_EQUALS => Operator::NotEqual,
        op::LESS => Operator::Less,
        op::LESS_EQUALS => Operator::LessOrEqual,
        op::GREATER => Operator::Greater,
        op::GREATER_EQUALS => Operator::GreaterOrEqual,
        op::IN => Operator::In,
        op::ADD => Operator::Add,
        op::SUBSTRACT => Operator::Subtract,
        op::MULTIPLY => Operator::Multiply,
        op::DIVIDE => Operator::Divide,
        op::MODULO => Operator::Remainder,
        _ => return None,
    })
}
