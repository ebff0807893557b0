//! Time anchoring for agents that build their own prompts.

use daybeat_anchor::{FindingKind, Language, Line, check_dates, date_relative_words, iso_time};
use daybeat_calendar::{Zone, parse_date};
use daybeat_proto::{
    When,
    v1::{
        AnchorRequest, Anchoring, DateCheck, DateCheckRequest, DateFinding, DateProblem,
        Transcript, TranscriptRequest,
    },
};
use daybeat_runtime::{
    Caller, Result,
    access::Access,
    input::{MAX_TEXT, check_size, invalid},
};

use super::agent_meant;
use crate::{Core, prompt};

const MAX_LINES: usize = 5000;

impl Core {
    pub async fn anchoring(&self, caller: &Caller, request: AnchorRequest) -> Result<Anchoring> {
        let agent = agent_meant(caller, &request.agent);
        let situation = match agent {
            "" => None,
            agent => Some(self.admit(caller, agent, Access::Read, "see this agent").await?),
        };
        let person = self.person_meant(caller, "person", &request.person, agent).await?;
        let now = self.runtime.now();
        let (mut anchor, mut history) = (person.anchor(now), String::new());
        if let Some(situation) = situation {
            let dossier = self.read(agent, &situation).await?;
            anchor = self.anchor(&dossier, &person).await;
            let mut conversation = self.conversation(&dossier, &person).await?;
            if request.keeps_transcript {
                conversation.said.clear();
            }
            conversation
                .sent
                .retain(|sent| sent.finished_at.is_none() || sent.finished_at >= request.since);
            history = prompt::history(&dossier, &person, &conversation);
        }
        Ok(Anchoring {
            anchor: anchor.render(person.language),
            history,
            local_time: iso_time(now, person.tz()),
            time_zone: person.zone.name().to_owned(),
        })
    }

    /// The zone that a call states, or else the person's, with their language.
    async fn locale(
        &self,
        caller: &Caller,
        person: &str,
        time_zone: &str,
    ) -> Result<(Zone, Language)> {
        let stated = (!time_zone.is_empty()).then(|| Zone::parse(time_zone)).transpose();
        match stated.map_err(|error| invalid("time_zone", error))? {
            Some(zone) if person.is_empty() => Ok((zone, Language::En)),
            stated => {
                let person =
                    self.person_meant(caller, "person", person, agent_meant(caller, "")).await?;
                Ok((stated.unwrap_or(person.zone), person.language))
            }
        }
    }

    pub async fn transcript(
        &self,
        caller: &Caller,
        request: TranscriptRequest,
    ) -> Result<Transcript> {
        if request.lines.len() > MAX_LINES {
            return Err(invalid("lines", format_args!("the limit is {MAX_LINES} lines")));
        }
        let (zone, own) = self.locale(caller, &request.person, &request.time_zone).await?;
        let language =
            if request.language.is_empty() { own } else { Language::of(&request.language) };
        let lines = request.lines.iter().enumerate().map(|(index, line)| {
            let at = line
                .at
                .when()
                .ok_or_else(|| invalid(format_args!("lines[{index}].at"), "is required"))?;
            Ok(Line { at, speaker: &line.speaker, text: &line.text })
        });
        let lines = &lines.collect::<Result<Vec<_>>>()?;
        let now = self.runtime.now();
        Ok(Transcript {
            text: daybeat_anchor::Transcript { lines, now, zone: zone.tz(), language }.render(),
        })
    }

    pub async fn date_check(
        &self,
        caller: &Caller,
        request: DateCheckRequest,
    ) -> Result<DateCheck> {
        let text = &request.text;
        check_size("text", text, MAX_TEXT)?;
        let day = (!request.day.is_empty()).then(|| parse_date(&request.day)).transpose();
        let day = day.map_err(|error| invalid("day", error))?;
        let (zone, _) = self.locale(caller, &request.person, &request.time_zone).await?;
        let written = request.written_at.when().unwrap_or_else(|| self.runtime.now());
        let findings =
            check_dates(text, written, zone.tz(), day).into_iter().map(|finding| DateFinding {
                problem: match finding.kind {
                    FindingKind::RelativeWord => DateProblem::Relative,
                    FindingKind::WrongWeekday => DateProblem::WrongWeekday,
                    FindingKind::ImpossibleDate => DateProblem::Impossible,
                    FindingKind::OtherDay => DateProblem::OtherDay,
                }
                .into(),
                text: text.get(finding.range.clone()).unwrap_or_default().to_owned(),
                start: finding.range.start as u32,
                end: finding.range.end as u32,
                explanation: finding.explanation,
            });
        Ok(DateCheck {
            findings: findings.collect(),
            dated_text: date_relative_words(text, written, zone.tz()).into_owned(),
        })
    }
}
