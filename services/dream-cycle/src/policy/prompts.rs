//! What a model is asked. Heartbeat puts the persona and the time anchor before it.

use daybeat_proto::{
    records::v1::MindAsk,
    strict_object_schema,
    v1::{DreamRequest, MemoryKind, SourceKind},
};
use serde_json::{Value, json};

use super::{
    Psyche,
    claims::{Material, Window},
    material::kind_of,
    search::ranked,
};

const KNOWN_REQUESTS: usize = 10;
/// Items of one answer that are taken, for memories and for a diary's lines.
pub const MAX_ITEMS: usize = 12;
/// And for each other kind.
pub const MAX_OTHERS: usize = 3;

/// A list of claims. A small model fills every place that it is given, so few lines get few.
fn list(lines: usize, most: usize, mut more: Value) -> Value {
    let line = json!({"type": "integer", "minimum": 1, "maximum": lines});
    more["text"] = json!({"type": "string", "maxLength": 160});
    more["sources"] =
        json!({"type": "array", "items": line, "minItems": 1, "maxItems": lines.min(8)});
    json!({"type": "array", "items": strict_object_schema(more), "maxItems": most})
}

fn section(heading: &str, lines: impl IntoIterator<Item = String>) -> String {
    let lines: String = lines.into_iter().map(|line| format!("- {line}\n")).collect();
    if lines.is_empty() { lines } else { format!("[{heading}]\n{lines}\n") }
}

impl Psyche<'_> {
    fn ask(&mut self, window: &Window, for_diary: bool, system: &str, request: DreamRequest) {
        let situation = self.situation;
        let system =
            system.replace("{agent}", &situation.agent).replace("{owner}", &situation.name);
        let request = DreamRequest {
            agent: situation.agent.clone(),
            owner: situation.owner.clone(),
            key: self.fresh_key(),
            system: format!("{system}\n{}", situation.settings.instructions).trim().to_owned(),
            ..request
        };
        let fragments = window.fragments.iter().map(|(number, _)| *number).collect();
        self.record.ask =
            Some(MindAsk { request: Some(request), for_diary, fragments, until: window.until });
    }

    pub(super) fn ask_for_dream(&mut self, window: &Window) {
        let language = self.situation.language;
        let lines: Vec<_> = window.fragments.iter().map(|(_, line)| line.clone()).collect();
        let subject: String = lines.iter().flat_map(|line| [&line.text, "\n"]).collect();
        let concerns = self.open(MemoryKind::Concern);
        let mut habits = ranked(&subject, &self.record.habits, |habit| &habit.request);
        habits.truncate(KNOWN_REQUESTS / 2);
        // One in other words shares none with the material, so the latest are shown too.
        let latest = self.record.habits.iter().rev().filter(|habit| !habits.contains(habit));
        let habits = habits.iter().copied().chain(latest).take(KNOWN_REQUESTS);
        let prompt = [
            section(
                language.pick("Already remembered", "已经记住的"),
                self.bearing_on(&subject).iter().map(|it| format!("[{}] {}", it.date, it.text)),
            ),
            section(
                language.pick("Open concerns", "挂念的事"),
                concerns.iter().map(|it| format!("({}) {}", it.id, it.text)),
            ),
            section(
                language.pick("Known requests", "已知的请求"),
                habits.map(|habit| format!("({}) {}", habit.id, habit.request)),
            ),
            format!(
                "[{}]\n{}\n\n{}",
                language.pick("Material", "素材"),
                Material::new(self.situation, &lines).render(self.now),
                language
                    .pick(
                        include_str!("../../prompts/en/dream-answer.txt"),
                        include_str!("../../prompts/zh/dream-answer.txt")
                    )
                    .trim_end(),
            ),
        ];

        let count = lines.len().max(1);
        let heard = lines.iter().filter(|line| kind_of(line) == SourceKind::Utterance).count();
        let (few, flag) = (count.div_ceil(4).min(MAX_OTHERS), json!({"type": "boolean"}));
        let importance = json!({"type": "integer", "minimum": 1, "maximum": 3});
        let mut properties = json!({
            "memories": list(count, (count + 1).min(MAX_ITEMS), json!({"importance": importance, "preference": flag})),
            "concerns": list(count, few, json!({})),
            "questions": list(count, few, json!({})),
            "preference_questions": list(count, few, json!({})),
            "tasks": list(count, few, json!({"needs_confirmation": flag})),
            "requests": list(count, heard.clamp(1, MAX_ITEMS), json!({"same_as": {"type": "integer"}})),
        });
        if !concerns.is_empty() {
            properties["settled"] =
                json!({"type": "array", "items": {"type": "integer"}, "maxItems": concerns.len()});
        }
        let system = language.pick(
            include_str!("../../prompts/en/dream.txt"),
            include_str!("../../prompts/zh/dream.txt"),
        );
        let request = DreamRequest {
            explanation: "there was new material to dream on".to_owned(),
            prompt: prompt.concat(),
            schema: Some((&strict_object_schema(properties)).into()),
            ..DreamRequest::default()
        };
        self.ask(window, false, system, request);
    }

    /// `faults` are those of the answer before, if this is its repair.
    pub(super) fn ask_for_diary(&mut self, window: &Window, date: &str, faults: &[String]) {
        let language = self.situation.language;
        let lines: Vec<_> = window.fragments.iter().map(|(_, line)| line.clone()).collect();
        let prompt = format!(
            "[{}]\n{}\n\n{}{} {}",
            language.pick("Material", "素材"),
            Material::new(self.situation, &lines).render(self.now),
            section(language.pick("Faults in your last answer", "上次回答的问题"), faults.to_vec()),
            language.pick(
                format!("[Diary]\nWrite the diary of {date}."),
                format!("[日记]\n请写 {date} 的日记。")
            ),
            language
                .pick(
                    include_str!("../../prompts/en/diary-answer.txt"),
                    include_str!("../../prompts/zh/diary-answer.txt")
                )
                .trim_end(),
        );
        let schema = strict_object_schema(
            json!({"diary": list(lines.len(), lines.len().min(MAX_ITEMS), json!({}))}),
        );
        let system = language.pick(
            include_str!("../../prompts/en/diary.txt"),
            include_str!("../../prompts/zh/diary.txt"),
        );
        let need = if faults.is_empty() { "was due" } else { "needed repair" };
        let request = DreamRequest {
            explanation: format!("the diary of {date} {need}"),
            prompt,
            schema: Some((&schema).into()),
            ..DreamRequest::default()
        };
        self.ask(window, true, system, request);
    }
}
