//! The decide and sleep stages that ask a model or a webhook. If one fails, the rules take over.

use std::time::Duration;

use daybeat_proto::{
    records::v1::Spending,
    strict_object_schema,
    v1::{DecideBy, Wake, Webhook},
};
use daybeat_runtime::{Result, id, outbound::Failure};
use serde_json::{Value, json};

use crate::{
    Core,
    policy::{
        Dossier,
        limits::Cost,
        plan::Step,
        settings::cheap_model,
        stages::{objection_in, read_advice},
        turn::Report,
    },
    prompt,
    targets::{Reply, openai, webhook},
};

/// A stage is a quick question, whatever time the agent's own turns may take.
const LONGEST: Duration = Duration::from_secs(30);

fn timeout(dossier: &Dossier) -> Duration {
    dossier.terms.timeout.unsigned_abs().min(LONGEST)
}

async fn ask_model(
    dossier: &Dossier,
    question: &str,
    schema: Value,
) -> (Result<String, Failure>, Cost) {
    let model = cheap_model(&dossier.settings).unwrap_or_default();
    let Reply { text, tokens } =
        openai::chat(&model, "", question, || schema, timeout(dossier)).await;
    (text, Cost { calls: 1, tokens })
}

async fn ask_webhook(
    dossier: &Dossier,
    hook: &Webhook,
    stage: &str,
    data: Value,
) -> Result<String, Failure> {
    let id = id::derived(stage, &[&dossier.record.epoch, &dossier.record.turns.to_string()]);
    webhook::post(hook, &id, webhook::envelope(stage, dossier.now, &data), timeout(dossier)).await
}

/// Why the agent should not be woken for this check, if its decide stage thinks so.
pub async fn objection(dossier: &Dossier, wake: &Wake, report: &mut Report) -> Option<String> {
    let answer = match dossier.decide_by() {
        DecideBy::Unspecified | DecideBy::Rules => return None,
        DecideBy::Webhook => {
            let hook = dossier.settings.decide.as_ref()?.webhook.as_ref()?;
            ask_webhook(dossier, hook, "decide", json!(wake)).await
        }
        DecideBy::Model | DecideBy::RulesThenModel => {
            let schema = strict_object_schema(
                json!({"wake": {"type": "boolean"}, "reason": {"type": "string"}}),
            );
            let (answer, cost) = ask_model(dossier, &prompt::decide(dossier, wake), schema).await;
            report.cost += cost;
            answer
        }
    };
    objection_in(answer, wake.reason(), &mut report.notes)
}

impl Core {
    pub async fn ask_sleep(&self, dossier: &Dossier) -> Result<Step> {
        let (owner, now) = (dossier.owner(), dossier.now);
        let (mut advice, mut cost) =
            (Err("the fleet's budget is spent".to_owned().into()), Cost::default());
        if let Some(hook) = dossier.settings.sleep.as_ref().and_then(|sleep| sleep.webhook.as_ref())
        {
            let data = json!({
                "agent": dossier.settings.id,
                "owner": owner.id,
                "tier": owner.stage(now).tier(),
                "silence": daybeat_proto::Duration::from(owner.silence(now)),
                "anchor": owner.anchor(now).render(owner.language),
                "drives": dossier.drives(),
            });
            let answer = ask_webhook(dossier, hook, "sleep", data).await;
            advice = answer.and_then(|text| read_advice(&text, &["sleep"]));
        } else if let Some(reserved) =
            self.reserve(&dossier.situation.fleet, 1, Spending::Ordinary).await?
        {
            let length = json!({"type": "string", "pattern": "^[1-9][0-9]?[smh]$"});
            let schema = strict_object_schema(json!({"shortest": length, "longest": length}));
            let answer;
            (answer, cost) = ask_model(dossier, &prompt::sleep(dossier), schema).await;
            advice = answer.and_then(|text| read_advice(&text, &["shortest", "longest"]));
            self.charge_fleet(reserved, cost).await;
        }
        let asked_about = &dossier.settings.sleep;
        let take = |dossier: &mut Dossier| {
            if dossier.settings.sleep == *asked_about {
                dossier.take_sleep_advice(&advice, cost);
            }
            Ok(())
        };
        Ok(self.change(&dossier.settings.id, &dossier.situation, take).await?.step)
    }
}
