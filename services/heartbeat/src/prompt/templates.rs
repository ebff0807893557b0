//! The built-in templates, and a team's replacements for them.

use std::{collections::HashMap, sync::LazyLock};

use daybeat_anchor::Language;
use daybeat_runtime::{
    Result,
    input::{check_size, excerpt, invalid},
};
use minijinja::{Environment, Error, Template, Value, syntax::SyntaxConfig, value::Serde};

use super::{Facts, template_limits};
use crate::policy::Dossier;

const MAX_TEMPLATE: usize = 16 * 1024;
const MAX_RENDERED: usize = 300 * 1024;
/// Bounds the work that one template can do.
const FUEL: u64 = 100_000;

macro_rules! built_in {
    ($($name:literal),*) => {
        const NAMES: &[&str] = &[$($name),*];
        const SOURCES: &[(&str, &str)] = &[$(
            (concat!($name, "_en"), include_str!(concat!("../../prompts/en/", $name, ".j2"))),
            (concat!($name, "_zh"), include_str!(concat!("../../prompts/zh/", $name, ".j2"))),
        )*];
    };
}
built_in!(
    "system", "history", "memory", "check", "job", "thought", "explore", "task", "decide", "sleep"
);

static ENVIRONMENT: LazyLock<Environment<'static>> = LazyLock::new(|| {
    let mut environment = Environment::new();
    let syntax = SyntaxConfig::builder().trim_blocks(true).lstrip_blocks(true).build();
    environment.set_syntax(syntax.expect("the default delimiters"));
    environment.set_fuel(Some(FUEL));
    for (name, source) in SOURCES {
        environment.add_template(name, source).expect("a built-in template");
    }
    environment
});

/// Collects a template's output, and stops it at the limit.
#[derive(Default)]
struct Bounded(Vec<u8>);

impl std::io::Write for Bounded {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        if self.0.len() + bytes.len() > MAX_RENDERED {
            return Err(std::io::Error::other("it writes more than 300 KiB"));
        }
        self.0.write(bytes)
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}

fn compile(source: &str) -> Result<Template<'_, '_>, Error> {
    template_limits::check(source)?;
    ENVIRONMENT.template_from_str(source)
}

fn render_override(source: &str, facts: &Facts<'_>) -> Result<String, Error> {
    let mut output = Bounded::default();
    compile(source)?.render_captured_to(Serde(facts), &mut output)?;
    Ok(String::from_utf8_lossy(&output.0).into_owned())
}

/// The agent's template, else the fleet's, else the built-in one, which also stands in if theirs fails.
pub fn render(dossier: &Dossier, name: &str, language: Language, facts: &Facts<'_>) -> String {
    let exact = format!("{name}_{}", language.pick("en", "zh"));
    let replacement = [&dossier.settings.prompts, &dossier.situation.fleet.prompts]
        .into_iter()
        .find_map(|prompts| prompts.get(&exact).or_else(|| prompts.get(name)));
    let replaced = replacement.and_then(|source| {
        let failed = |error: &Error| {
            tracing::warn!(template = name, problem = %error.kind(), "using the built-in template");
        };
        render_override(source, facts).inspect_err(failed).ok()
    });
    let built_in = || ENVIRONMENT.get_template(&exact)?.render(Serde(facts));
    replaced.or_else(|| built_in().ok()).unwrap_or_default().trim().to_owned()
}

pub fn check_overrides(prompts: &HashMap<String, String>) -> Result<()> {
    let facts = Facts::default();
    for (key, source) in prompts {
        let field = format!("prompts.{}", excerpt(key, 40));
        let name = key.strip_suffix("_en").or_else(|| key.strip_suffix("_zh")).unwrap_or(key);
        if !NAMES.contains(&name) {
            let problem = format!(
                "is not a template; use one of {}, with or without _en or _zh",
                NAMES.join(", ")
            );
            return Err(invalid(field, problem));
        }
        check_size(&field, source, MAX_TEMPLATE)?;
        let template = compile(source).map_err(|error| invalid(&field, error))?;
        let known = Value::from(Serde(&facts));
        let is_unknown = |name: &String| {
            known.get_attr(name).is_ok_and(|value| value.is_undefined())
                && ENVIRONMENT.globals().all(|(global, _)| global != name)
        };
        if let Some(name) =
            template.undeclared_variables(false).into_iter().filter(is_unknown).min()
        {
            return Err(invalid(
                field,
                format_args!("uses {name:?}, which is not a variable of prompts"),
            ));
        }
        render_override(source, &facts).map_err(|error| invalid(&field, error))?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_built_in_templates_pass_the_checks_on_a_teams_own() {
        let prompts =
            SOURCES.iter().map(|(name, source)| ((*name).to_owned(), (*source).to_owned()));
        check_overrides(&prompts.collect()).unwrap();
    }

    #[test]
    fn a_template_that_would_overflow_or_hang_fails_whether_it_is_new_or_stored() {
        let nest = "{% set n.s = [[[[[[[[n.s]]]]]]]] %}";
        for source in [
            format!("{{{{ 1{} }}}}", "+1".repeat(8000)),
            format!("{{{{ {}1 }}}}", "-".repeat(16_000)),
            format!("{{{{ '}}}}'{} }}}}", "~1".repeat(8000)),
            format!("{{% if job %}}{}{{% endif %}}", "{%elif 0%}".repeat(1600)),
            format!(
                "{{% set n = namespace(s=[]) %}}{{% for i in range(5000) %}}{nest}{{% endfor %}}"
            ),
            format!("{}{{{{ job }}}}", "{% set job = [job, job] %}".repeat(60)),
            format!("{{% with {}job=1 %}}{{% endwith %}}", "job=[job,job],".repeat(30)),
            "{% for job in [[job, job]] %}".repeat(60) + "{{ job }}" + &"{% endfor %}".repeat(60),
        ] {
            let refusal =
                check_overrides(&[("job".to_owned(), source.clone())].into()).unwrap_err();
            assert!(refusal.message().contains(": it "), "{}", refusal.message());
            assert!(render_override(&source, &Facts::default()).is_err());
        }
    }

    #[test]
    fn a_template_at_the_limits_renders() {
        let sum = format!("{{{{ 1{} }}}}", "+1".repeat(127));
        let chain =
            format!("{{% if job %}}{}{{% else %}}{sum}{{% endif %}}", "{%elif 0%}".repeat(100));
        // An assignment does not outlast one round of its loop.
        let rounds = "{% for i in range(3000) %}{% set job = [[[[[[[[job]]]]]]]] %}{% endfor %}";
        assert_eq!(render_override(&(chain + rounds), &Facts::default()).unwrap(), "128");
    }
}
