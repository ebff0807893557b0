//! How a feature is written down: its size, the ways to it, and what their answers must hold.

use std::{fmt, rc::Rc};

use anyhow::Result;
use futures::{FutureExt, future::LocalBoxFuture};
use serde_json::Value;

#[derive(Clone, Copy)]
pub enum Size {
    /// The job has so many parts.
    Of(u32, &'static str),
    /// The job stays the same, beside so many that are stored.
    Among(u32, &'static str),
}

impl fmt::Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Of(count, unit) => write!(f, "of {count} {unit}"),
            Self::Among(count, unit) => write!(f, "among {count} {unit}"),
        }
    }
}

pub enum Step {
    /// An rpc's name and request. One that names a `page_token` is followed through all its pages.
    Http(&'static str, Value),
    Grpc(&'static str, Value),
    Mcp(&'static str, Value),
    /// Arguments, parted by `|`. One that begins with `<` names the file for standard input.
    Command(String),
    Page(String),
    Form(&'static str, String),
}

/// Made from the call's serial number.
type Numbered<'a, T> = Box<dyn Fn(u32) -> T + 'a>;

pub struct Way<'a> {
    pub interface: &'static str,
    pub step: Numbered<'a, Step>,
    /// Words that the answer must hold, and how often at least.
    pub expect: (String, u32),
}

pub struct Feature<'a> {
    pub name: &'static str,
    pub size: Size,
    pub ways: Vec<Way<'a>>,
    /// Through each interface.
    pub most_calls: usize,
    /// Written before each call.
    pub file: Option<(&'static str, Numbered<'a, String>)>,
    /// What must follow each call, and is timed with it.
    pub outcome: Option<Numbered<'a, LocalBoxFuture<'a, Result<()>>>>,
    expect: (String, u32),
}

pub fn feature<'a>(name: &'static str, size: Size) -> Feature<'a> {
    let expect = (String::new(), u32::MAX);
    Feature { name, size, ways: Vec::new(), most_calls: 1000, file: None, outcome: None, expect }
}

impl<'a> Feature<'a> {
    /// For the ways that follow.
    pub fn expect(self, words: impl ToString, times: u32) -> Self {
        Self { expect: (words.to_string(), times), ..self }
    }

    /// For a call that uses something up, or adds to the size.
    pub fn at_most(self, most_calls: usize) -> Self {
        Self { most_calls, ..self }
    }

    pub fn file(self, name: &'static str, content: impl Fn(u32) -> String + 'a) -> Self {
        Self { file: Some((name, Box::new(content))), ..self }
    }

    pub fn until(self, outcome: impl AsyncFn(u32) -> Result<()> + 'a) -> Self {
        let outcome = Rc::new(outcome);
        let boxed = move |serial| {
            let outcome = outcome.clone();
            async move { outcome(serial).await }.boxed_local()
        };
        Self { outcome: Some(Box::new(boxed)), ..self }
    }

    /// Over HTTP, and then over gRPC.
    pub fn rpc(self, name: &'static str, request: impl Fn(u32) -> Value + Clone + 'a) -> Self {
        let again = request.clone();
        self.way("HTTP", move |serial| Step::Http(name, request(serial)))
            .way("gRPC", move |serial| Step::Grpc(name, again(serial)))
    }

    pub fn mcp(self, tool: &'static str, arguments: impl Fn(u32) -> Value + 'a) -> Self {
        self.way("MCP", move |serial| Step::Mcp(tool, arguments(serial)))
    }

    pub fn command<S: ToString>(self, line: impl Fn(u32) -> S + 'a) -> Self {
        self.way("command", move |serial| Step::Command(line(serial).to_string()))
    }

    pub fn page(self, path: impl ToString) -> Self {
        let path = path.to_string();
        self.way("console", move |_| Step::Page(path.clone()))
    }

    pub fn form(self, deed: &'static str, fields: impl Fn(u32) -> String + 'a) -> Self {
        self.way("console", move |serial| Step::Form(deed, fields(serial)))
    }

    fn way(mut self, interface: &'static str, step: impl Fn(u32) -> Step + 'a) -> Self {
        self.ways.push(Way { interface, step: Box::new(step), expect: self.expect.clone() });
        self
    }
}
