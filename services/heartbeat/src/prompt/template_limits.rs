//! Limits on a team's template for what fuel does not bound: the compiler's recursion, and values that
//! are nested in themselves.

use minijinja::{
    Error, ErrorKind,
    machinery::{Token, tokenize},
    syntax::SyntaxConfig,
};

/// Names, values and marks.
const MAX_TAG_TOKENS: usize = 256;
const MAX_ELIFS: usize = 100;
const MAX_ASSIGNMENTS: usize = 16;
const MAX_LOOP_DEPTH: usize = 4;

/// It must pass before the source is compiled.
pub fn check(source: &str) -> Result<(), Error> {
    let (mut in_tag, mut elifs, mut assignments, mut loop_depth) = (0, 0, 0, 0_usize);
    let (mut opens_block, mut is_with) = (false, false);
    for token in tokenize(source, false, SyntaxConfig::default()) {
        let (token, _) = token?;
        in_tag += 1;
        match token {
            Token::BlockStart | Token::VariableStart | Token::TemplateData(_) => {
                (in_tag, is_with) = (0, false);
            }
            Token::Ident("elif") if opens_block => elifs += 1,
            Token::Ident("for") if opens_block => loop_depth += 1,
            Token::Ident("endfor") if opens_block => loop_depth = loop_depth.saturating_sub(1),
            Token::Ident("set") if opens_block => assignments += 1,
            Token::Ident("with") if opens_block => is_with = true,
            Token::Assign if is_with => assignments += 1,
            Token::Ident(word @ ("namespace" | "recursive")) => {
                return Err(refusal(format!("it may not use {word:?}")));
            }
            _ => {}
        }
        opens_block = matches!(token, Token::BlockStart);
        for (count, limit, what) in [
            (in_tag, MAX_TAG_TOKENS, "names, values and marks in one tag"),
            (elifs, MAX_ELIFS, "elif tags"),
            (assignments, MAX_ASSIGNMENTS, "assignments"),
            (loop_depth, MAX_LOOP_DEPTH, "loops inside one another"),
        ] {
            if count > limit {
                return Err(refusal(format!("it has more than {limit} {what}")));
            }
        }
    }
    Ok(())
}

fn refusal(problem: String) -> Error {
    Error::new(ErrorKind::InvalidOperation, problem)
}
