//! A dream, a stage at a time. A stage's results and the consuming of its material are one change.

use daybeat_proto::{
    marks::REFUSED,
    records::{
        keep_last,
        v1::{Fragment, MindAsk, MindErrand},
    },
    stamp,
    v1::{DreamReply, DreamState, Memory, MemoryKind, Origin, SourceKind, Task},
};
use daybeat_runtime::input::MAX_LABEL;
use jiff::SignedDuration;
use serde_json::Value;

use super::{
    Psyche,
    claims::{Claim, Material, Window, claims, listed, number},
    material::{dated_excerpt, kind_of, time_of},
    memory::SAME_MATTER,
    prompts::{MAX_ITEMS, MAX_OTHERS},
    words::{Terms, short_line},
};

const RETRY_AFTER: SignedDuration = SignedDuration::from_mins(15);
const KEPT_TITLES: usize = 50;
/// Over these shares of its terms must be in the sources of a memory, and of a concern, which is often
/// worded more freely. Questions and tasks are new thoughts, and need only one term.
const GROUND: f64 = 0.3;
const CONCERN_GROUND: f64 = 0.2;

impl Psyche<'_> {
    /// `window` begins at the first fragment that no dream has read.
    pub fn dream_stage(&mut self, mut window: Window) {
        window.fragments.retain(|(_, fragment)| kind_of(fragment) != SourceKind::Proposal);
        // Too much for the model's context is one cause of failure, so repeated ones shrink the stages.
        let halvings = self.record.failures.saturating_sub(1).min(2);
        let window = window.fitting(self.situation.settings.material_bytes() as usize >> halvings);
        if window.fragments.is_empty() {
            self.consume(window.until);
        } else {
            self.ask_for_dream(&window);
        }
    }

    fn consume(&mut self, until: u64) {
        self.record.dreamed = self.record.dreamed.max(until);
        if self.record.dreamed >= self.record.dream_until {
            self.end_dream(DreamState::Done, "");
        }
    }

    fn end_dream(&mut self, state: DreamState, error: &str) {
        let Some(dream) = self.record.dreams.first_mut() else { return };
        dream.set_state(state);
        (dream.finished_at, dream.error) = (stamp(self.now), short_line(error, 300));
        let outcome = if state == DreamState::Done { "done" } else { "failed" };
        self.effects.counts.push(("daybeat_dreams_total", outcome));
    }

    /// `lines` are the ask's fragments.
    pub fn take_dream(&mut self, reply: &DreamReply, lines: &[Fragment]) {
        let ask = self.record.ask.take().unwrap_or_default();
        if reply.error.starts_with(REFUSED) && !lines.is_empty() {
            return self.narrow_down(&ask, lines);
        }
        let distilled = match serde_json::from_str(&reply.answer) {
            Ok(_) if lines.is_empty() => {
                self.record.dreams.iter_mut().take(1).for_each(|dream| dream.discarded += 1);
                Ok(())
            }
            Ok(answer) => self.distil(&answer, &Material::new(self.situation, lines), &reply.turn),
            Err(_) => Err(reply.error.as_str()),
        };
        if let Err(error) = distilled {
            self.record.failures += 1;
            self.record.retry_at =
                stamp(self.now + RETRY_AFTER).filter(|_| self.record.failures == 1);
            return self.end_dream(DreamState::Failed, error);
        }
        self.record.failures = 0;
        self.consume(ask.until);
    }

    /// Asks again with the first half of what was refused. Half of one line is none: if that prompt is
    /// taken, the line was the cause and is passed over, and if not, the dream fails and loses nothing.
    fn narrow_down(&mut self, ask: &MindAsk, lines: &[Fragment]) {
        let mut fragments: Vec<_> = ask.fragments.iter().copied().zip(lines.to_vec()).collect();
        fragments.sort_by_key(|(number, _)| *number);
        let half = fragments.len() / 2;
        let until = if half == 0 { ask.until } else { fragments[half].0 };
        fragments.truncate(half);
        let window = Window { from: self.record.dreamed, fragments, until };
        self.ask_for_dream(&window.fitting(usize::MAX));
    }

    fn distil(
        &mut self,
        answer: &Value,
        material: &Material<'_>,
        turn: &str,
    ) -> Result<(), &'static str> {
        let (lines, mut discarded) = (material.lines, 0);
        let mut grounded = |key, most, share| {
            let mut kept = Vec::new();
            for mut claim in claims(answer, key, lines.len()).take(most) {
                match material.ground(&mut claim, share).then(|| material.dated(&claim, self.now)) {
                    Some(Some((date, text))) => kept.push((date, Claim { text, ..claim })),
                    _ => discarded += 1,
                }
            }
            kept
        };
        let entries = [
            (MemoryKind::Fact, grounded("memories", MAX_ITEMS, GROUND)),
            (MemoryKind::Concern, grounded("concerns", MAX_OTHERS, CONCERN_GROUND)),
            (MemoryKind::Question, grounded("questions", MAX_OTHERS, 0.0)),
            (MemoryKind::PreferenceQuestion, grounded("preference_questions", MAX_OTHERS, 0.0)),
        ];
        let tasks = grounded("tasks", MAX_ITEMS, 0.0);
        let is_nonsense = discarded > 0 && entries.iter().all(|(_, kept)| kept.is_empty());
        if is_nonsense && tasks.is_empty() {
            return Err("nothing in the answer had any ground in the material");
        }

        if lines.iter().any(|line| kind_of(line) == SourceKind::Utterance) {
            let settled: Vec<_> = listed(&answer["settled"]).iter().filter_map(number).collect();
            self.close_raised(&settled);
        }
        let mut dream = self.record.dreams.first().cloned().unwrap_or_default();
        for (kind, kept) in entries {
            for (date, claim) in kept {
                let is_preference = kind == MemoryKind::Fact && claim.item["preference"] == true;
                let (_, is_new) = self.remember(Memory {
                    kind: if is_preference { MemoryKind::Preference } else { kind }.into(),
                    date,
                    importance: number(&claim.item["importance"]).unwrap_or(2).clamp(1, 3),
                    sources: material.sources(&claim),
                    dream_turn: turn.to_owned(),
                    text: claim.text,
                    ..Memory::default()
                });
                dream.memories += u32::from(is_new);
            }
        }
        for said in lines.iter().filter(|line| kind_of(line) == SourceKind::Message) {
            self.close_concerns_asked_in(&said.text, time_of(said));
        }
        // A task that came only of earlier dreams' tasks would let reflection feed itself.
        for (_, claim) in tasks.iter().filter(|(_, it)| it.cited.iter().any(|at| !lines[*at].own)) {
            if dream.tasks < self.situation.settings.max_tasks() {
                dream.tasks += u32::from(self.add_task(claim, lines));
            }
        }
        for claim in claims(answer, "requests", lines.len()).take(MAX_ITEMS) {
            self.note_request(claim, material);
        }
        dream.stages += 1;
        dream.distilled += lines.len() as u32;
        dream.discarded += discarded;
        self.record.dreams.splice(..self.record.dreams.len().min(1), [dream]);
        Ok(())
    }

    /// Returns false for one that an earlier dream has added, even if that is finished by now.
    fn add_task(&mut self, claim: &Claim<'_>, lines: &[Fragment]) -> bool {
        let (title, terms) = (short_line(&claim.text, MAX_LABEL), Terms::of(&claim.text));
        let titles = &mut self.record.task_titles;
        if titles.iter().any(|old| Terms::of(old).likeness(&terms) >= SAME_MATTER) {
            return false;
        }
        titles.push(title.clone());
        keep_last(titles, KEPT_TITLES);
        let quoted = claim.cited.iter().take(3).map(|place| {
            format!("\n- [{}] {}", lines[*place].date, dated_excerpt(&lines[*place], 600))
        });
        let heading =
            self.situation.language.pick("It came up in a dream about:", "来自一场梦，依据是：");
        let task = Task {
            title,
            details: heading.to_owned() + &quoted.collect::<String>(),
            origin: Origin::Diary.into(),
            // Silence is never consent, and neither is a model's.
            needs_confirmation: claim.item["needs_confirmation"] != false,
            ..Task::default()
        };
        self.queue(MindErrand { task: Some(task), ..MindErrand::default() });
        true
    }
}
