//! Runs the `cel` crate's parser, within limits.

use cel::IdedExpr;
use cel::common::ast::SourceInfo;

/// The API server's limits on an expression.
const MOST_CHARACTERS: usize = 100_000;
const MOST_NESTING: u16 = 250;
/// The generated parser takes up to 150 KB of stack for each open bracket in a debug build.
const BRACKETS_ON_ANY_STACK: usize = 10;
const ROOMY_STACK_BYTES: usize = 48 << 20;

/// Why an expression does not compile.
#[derive(Debug)]
pub(crate) struct Problem {
    /// In bytes, from the start of the expression.
    pub offset: usize,
    pub message: String,
    pub help: String,
}

pub(super) fn parse(source: &str) -> Result<(IdedExpr, SourceInfo), Problem> {
    let too_much = |message| Problem { offset: 0, message, help: "split it into variables".into() };
    if source.chars().count() > MOST_CHARACTERS {
        return Err(too_much(format!("the expression is longer than {MOST_CHARACTERS} characters")));
    }
    let run = || {
        // An empty environment has no macros, so comprehensions arrive as the calls they were written as.
        let parser = cel::Env::default().parser().enable_ident_escape_syntax(true).max_recursion_depth(MOST_NESTING);
        parser.parse_with_source_info(source).map_err(|errors| syntax_error(source, &errors))
    };
    if source.matches(['(', '[', '{']).count() <= BRACKETS_ON_ANY_STACK {
        return run();
    }
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().stack_size(ROOMY_STACK_BYTES).spawn_scoped(scope, run);
        let parsed = thread.ok().and_then(|thread| thread.join().ok());
        parsed.unwrap_or_else(|| Err(too_much("there is not enough memory to parse the expression".into())))
    })
}

fn syntax_error(source: &str, errors: &cel::ParseErrors) -> Problem {
    let (message, (line, column)) = errors.errors.first().map_or(("", (0, 0)), |error| (&error.msg, error.pos));
    let before = |count: isize| usize::try_from(count - 1).unwrap_or(0);
    let start: usize = source.split_inclusive('\n').take(before(line)).map(str::len).sum();
    let offset = start + source[start..].chars().take(before(column)).map(char::len_utf8).sum::<usize>();
    // The parser lists every token that could come next, by its internal name.
    let message = message.split(" expecting {").next().unwrap_or_default().trim_start_matches("Syntax error: ");
    Problem {
        offset,
        message: format!("CEL syntax error: {}", message.replace("'<EOF>'", "at the end").replace("<EOF>", "the end")),
        help: "check the brackets, quotes and operators here".into(),
    }
}
