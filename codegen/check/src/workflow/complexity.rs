//! Bounds a template's shape from its tokens, before anything recursive sees it.
//!
//! minijinja's fuel bounds time and memory, but its parser and its values recurse as deep as they are nested.

use std::ops::Range;

use minijinja::machinery::{Token, tokenize};

const BRACKET_DEPTH: usize = 12;
const BLOCK_DEPTH: usize = 32;
/// A chain of operators is as deep a tree as it is long.
const OPERATORS_IN_A_TAG: usize = 100;
/// Each bracket or filter can wrap a value in one more list.
const WRAPPERS: usize = 400;

/// Where the text inside the first tag is, or the limit that the template is past and where.
pub(super) fn scan(source: &str) -> Result<Range<usize>, (String, Range<usize>)> {
    let (mut brackets, mut operators, mut wrappers) = (0_usize, 0, 0);
    // For each open block, how deep it takes the parser: an `elif` is one level more.
    let mut blocks: Vec<usize> = Vec::new();
    let (mut statement, mut is_first_word, mut assigns) = ("", false, false);
    let (mut start, mut end) = (None, None);
    // The parser reports a token that cannot be read.
    for (token, span) in tokenize(source, false, Default::default()).map_while(Result::ok) {
        let here = span.start_offset as usize..span.end_offset as usize;
        let starts_block = matches!(token, Token::BlockStart);
        match token {
            Token::VariableStart | Token::BlockStart => {
                (brackets, operators, assigns) = (0, 0, false);
                start.get_or_insert(here.end);
            }
            Token::VariableEnd => drop(end.get_or_insert(here.start)),
            Token::BlockEnd if statement == "set" && !assigns => blocks.push(1),
            Token::Ident(word) if is_first_word => {
                statement = word;
                match word {
                    "elif" => blocks.last_mut().into_iter().for_each(|depth| *depth += 1),
                    "set" | "else" | "do" => {}
                    _ if word.starts_with("end") => drop(blocks.pop()),
                    _ => blocks.push(1),
                }
            }
            Token::BracketOpen | Token::ParenOpen | Token::BraceOpen => {
                (brackets, operators, wrappers) = (brackets + 1, operators + 1, wrappers + 1);
            }
            Token::BracketClose | Token::ParenClose | Token::BraceClose => {
                brackets = brackets.saturating_sub(1)
            }
            Token::Pipe => (operators, wrappers) = (operators + 1, wrappers + 1),
            // A comma outside brackets makes a tuple.
            Token::Comma if brackets == 0 => wrappers += 1,
            Token::Assign => assigns |= brackets == 0,
            Token::Ident("not" | "and" | "or" | "if" | "is" | "in") => operators += 1,
            Token::Ident(_)
            | Token::Str(_)
            | Token::String(_)
            | Token::TemplateData(_)
            | Token::BlockEnd => {}
            Token::Int(_) | Token::Int128(_) | Token::Float(_) | Token::Comma | Token::Colon => {}
            _ => operators += 1,
        }
        is_first_word = starts_block;
        let (limit, of) = if brackets > BRACKET_DEPTH {
            (BRACKET_DEPTH, "brackets inside each other")
        } else if blocks.iter().sum::<usize>() > BLOCK_DEPTH {
            (BLOCK_DEPTH, "blocks inside each other")
        } else if operators > OPERATORS_IN_A_TAG {
            (OPERATORS_IN_A_TAG, "operators in one expression")
        } else if wrappers > WRAPPERS {
            (WRAPPERS, "brackets and filters")
        } else {
            continue;
        };
        return Err((
            format!("this template has more than the limit of {limit} {of}"),
            here,
        ));
    }
    Ok(start.unwrap_or(0)..end.unwrap_or(0))
}
