//! The person of a command that takes one as its argument.

use clap::Args;

#[derive(Args)]
pub struct Whom {
    /// Who [default: the token's person, or the only one]
    person: Option<String>,
    /// The same, as other commands take it
    #[arg(long = "person", short = 'p', value_name = "PERSON", conflicts_with = "person")]
    by_option: Option<String>,
}

impl Whom {
    pub fn named(self) -> Option<String> {
        self.person.or(self.by_option)
    }
}
