#include "tools/dettrain/report/report.h"

#include "tools/dettrain/report/html.h"
#include "tools/dettrain/run/folder.h"
#include "tools/dettrain/run/history.h"

#include <inttypes.h>

enum { MOST_POINTS = 400, BATCH_COLOUR = 0xA9BDD1, TRAIN_COLOUR = 0x3D8FD1, VAL_COLOUR = 0xE69F00 };

static const char head[] =
    "<!doctype html>\n<html lang=en><meta charset=utf-8>"
    "<meta name=viewport content=\"width=device-width,initial-scale=1\">"
    "<meta http-equiv=Content-Security-Policy "
    "content=\"default-src 'none';img-src data:;style-src 'unsafe-inline'\">\n<style>\n"
    ":root{color-scheme:light dark;--page:#f5f6f8;--card:#fff;--ink:#1c2330;--soft:#5d6778;"
    "--rule:#e1e4ea}\n"
    "@media(prefers-color-scheme:dark){:root{--page:#12151b;--card:#1c212b;--ink:#e6e9ef;"
    "--soft:#9ba5b5;--rule:#323a48}}\n"
    "body{font:15px/1.45 system-ui,sans-serif;background:var(--page);color:var(--ink);"
    "max-width:1180px;margin:auto;padding:20px 16px;overflow-wrap:anywhere}\n"
    "h1{font-size:26px;margin:0}h2{font-size:18px;margin:26px 0 10px}"
    "h3{font-size:15px;margin:0 0 6px}p{margin:4px 0;color:var(--soft)}\n"
    "section{display:grid;gap:12px;margin-top:12px;"
    "grid-template-columns:repeat(auto-fill,minmax(min(100%,var(--least,330px)),1fr))}\n"
    ".small{--least:160px}.masks{--least:440px}b{font-size:24px}\n"
    "figure,pre{background:var(--card);border:1px solid var(--rule);border-radius:8px;margin:0;"
    "padding:12px;overflow-x:auto}.wide{grid-column:1/-1}pre{font-size:13px;white-space:pre-wrap}\n"
    "svg{width:100%}text{font-size:11px;fill:var(--soft);text-anchor:middle}.y{text-anchor:end}\n"
    "path{fill:none;stroke-linecap:round;stroke-linejoin:round}.grid{stroke:var(--rule)}"
    ".line{stroke-width:1.8}.dots{stroke-width:5}\n"
    ".legend span{display:inline-block;margin-right:10px;font-size:13px}"
    "i{display:inline-block;width:10px;height:10px;border-radius:2px;margin-right:5px}\n"
    "table{border-collapse:collapse;width:100%;font-size:13px;overflow-wrap:normal}"
    "table+h3{margin-top:14px}td,th{padding:5px 7px;text-align:right}th{color:var(--soft)}\n"
    ".row{display:flex;gap:6px}.row>*{flex:1;min-width:0;font-size:13px}"
    "img{width:100%;image-rendering:pixelated}.strip{height:32px}.wrong{color:#d8414f}\n"
    "</style>\n";

typedef struct {
    const Report *report;
    FILE *page;
    Pool pool;
    Table steps, rows;
} Layout;

// Long logs are averaged down.
static Series series_of(Layout *layout, const Table *table, const char *column, uint32_t colour) {
    size_t group = table->rows / MOST_POINTS + 1;
    Series series = {column, colour, POOL_NEW(&layout->pool, Point, MOST_POINTS), 0};
    for (size_t first = 0; first < table->rows; first += group) {
        size_t end = min_size(first + group, table->rows);
        double total = 0;
        for (size_t row = first; row < end; row++)
            total += table_value(table, row, column);
        if (!isnan(total))
            series.points[series.count++] =
                (Point){(double)table_step(table, end - 1), total / (double)(end - first)};
    }
    return series;
}

static void write_curves(Layout *layout) {
    const MetricOptions *metrics = &layout->report->experiment->train.metrics;
    for (int i = -1; i < metrics->count && (i < 0 || layout->rows.rows > 1); i++) {
        const char *name = i < 0 ? "loss" : metric_name(metrics->wanted[i]);
        Series series[] = {series_of(layout, &layout->steps,
                                     pool_format(&layout->pool, "batch_%s", name), BATCH_COLOUR),
                           series_of(layout, &layout->rows,
                                     pool_format(&layout->pool, "train_%s", name), TRAIN_COLOUR),
                           series_of(layout, &layout->rows,
                                     pool_format(&layout->pool, "val_%s", name), VAL_COLOUR)};
        html_chart(layout->page, name, "step", series, COUNT_OF(series));
    }
    Series rate = series_of(layout, &layout->steps, "lr", TRAIN_COLOUR);
    html_chart(layout->page, "learning rate", "step", &rate, 1);
}

static Series roc_of(Layout *layout, const Findings *findings, int which) {
    Series series = {class_name(findings->meaning, which),
                     class_colour(which ? which : MOST_CURVES - 1),
                     POOL_NEW(&layout->pool, Point, SCORE_BINS + 1), 1};
    Point total = {0};
    for (int bin = SCORE_BINS - 1; bin >= 0; bin--) {
        total.x += findings->bins[which][0][bin];
        total.y += findings->bins[which][1][bin];
        if (findings->bins[which][0][bin] || findings->bins[which][1][bin])
            series.points[series.count++] = total;
    }
    if (total.x == 0 || total.y == 0)
        series.count = 0;
    for (Point *point = series.points; point < series.points + series.count; point++)
        *point = (Point){point->x / total.x, point->y / total.y};
    return series;
}

static void write_roc(Layout *layout, const Findings *findings) {
    Series series[MOST_CURVES];
    int count = 0;
    for (int which = findings->classes == 2; which < findings->classes; which++)
        series[count++] = roc_of(layout, findings, which);
    html_chart(layout->page, "ROC: true positive rate", "false positive rate", series, count);
}

static void write_confusion(FILE *page, const Findings *findings) {
    html(page, "<h3>confusion matrix</h3><table><tr><th>label \\ prediction");
    for (int i = 0; i < findings->classes; i++)
        html(page, "<th>%s", class_name(findings->meaning, i));
    for (int i = 0; i < findings->classes; i++) {
        uint64_t total = 0;
        for (int j = 0; j < findings->classes; j++)
            total += findings->confusion[i][j];
        html(page, "\n<tr><th>%s", class_name(findings->meaning, i));
        for (int j = 0; j < findings->classes; j++)
            fprintf(page, "<td style=\"background:rgba(61,143,209,%.2f)\">%" PRIu64,
                    0.7 * sqrt((double)findings->confusion[i][j] / (double)max_size(total, 1)),
                    findings->confusion[i][j]);
    }
    html(page, "</table>\n");
}

static void write_example(FILE *page, const Example *example) {
    const Picture *pictures[] = {&example->input, &example->label, &example->prediction};
    static const char *const captions[] = {"input", "label", "prediction"};
    html(page, "<figure><p>%s</p><div class=row>", example->name);
    for (int i = 0; i < COUNT_OF(pictures); i++)
        if (pictures[i]->pixels) {
            html(page, "<div>");
            html_picture(page, *pictures[i], captions[i]);
            html(page, "%s</div>", example->label_text ? "" : captions[i]);
        }
    html(page, "</div>");
    if (example->label_text)
        html(page, "<div>label: %s</div><div%s>model: %s</div>", example->label_text,
             example->wrong ? " class=wrong" : "", example->prediction_text);
    html(page, "</figure>\n");
}

static void write_examples(Layout *layout, const Findings *findings) {
    bool masks = !findings->examples->label_text;
    html(layout->page, "<h2>Predictions on the %s data</h2><p class=legend>",
         split_name(findings->split));
    for (int i = 0; masks && i < findings->classes; i++)
        html_legend_entry(layout->page, class_name(findings->meaning, i), class_colour(i));
    html(layout->page, "</p><section class=%s>", masks ? "masks" : "small");
    for (int i = 0; i < findings->example_count; i++)
        write_example(layout->page, &findings->examples[i]);
    html(layout->page, "</section>\n");
}

static void write_class_scores(FILE *page, const Findings *findings, const Scores *scores) {
    html(page, "<h3>by class</h3><table><tr><th>");
    for (int i = 1; i < scores->count; i++)
        html(page, "<th>%s", scores->scores[i].name);
    for (int which = 0; which < findings->classes; which++) {
        html(page, "\n<tr><th>%s", class_name(findings->meaning, which));
        for (int i = 1; i < scores->count; i++)
            html(page, "<td>%f", scores->scores[i].by_class[which]);
    }
    html(page, "</table>\n");
}

static void write_heading(Layout *layout) {
    const Report *report = layout->report;
    const Experiment *experiment = report->experiment;
    const Table *rows = &layout->rows;
    const char *folder = real_path(&layout->pool, report->folder);
    const char *name = folder ? strrchr(folder, '/') + 1 : report->folder;
    html(
        layout->page,
        "<title>%s</title><h1>%s</h1><p>Step %d of %d, with seed %s and a batch of %d. %d training "
        "and %d validation samples.</p>\n<section class=small>",
        name, name, (int)report->step, (int)experiment->train.steps,
        pool_format(&layout->pool, "%" PRIu64, experiment->train.seed), experiment->train.batch,
        experiment->info->counts[SPLIT_TRAIN], experiment->info->counts[SPLIT_VAL]);
    for (int i = 1; i < rows->columns && report->findings; i++)
        html(layout->page, "<figure><p>%s</p><b>%f</b></figure>", rows->names[i],
             table_value(rows, rows->rows - 1, rows->names[i]));
    html(layout->page, "</section>\n");
}

static void write_provenance(Layout *layout) {
    const Report *report = layout->report;
    FILE *page = layout->page;
    const char *name = strrchr(report->checkpoint, '/') + 1;
    const char *stop =
        report->findings ? "" : pool_format(&layout->pool, " --stop-at %" PRId64, report->step);
    html(page,
         "<h2>Reproduce</h2><p>In this run's folder, with data.train=PATH and so on if your data "
         "is elsewhere:</p><pre>dettrain model.cfg%s --out again\ncmp %s again/%s</pre>"
         "<p>Or check the logs as well:</p><pre>dettrain verify .</pre>\n"
         "<h2>Digests</h2><pre>%s  %s\n",
         stop, name, name, report->sha256.hex, name);
    for (Split split = 0; split < SPLIT_COUNT; split++)
        if (report->experiment->info->counts[split])
            html(page, "%s  %s data, decoded\n", report->experiment->info->digests[split].hex,
                 split_name(split));
    html(page, "</pre>\n<h2>Settings</h2><pre>%s</pre><p>Written by dettrain %s.</p></html>\n",
         json_string_value(json_object_get(report->metadata, "settings")), VERSION);
}

static void write_page(Layout *layout) {
    const Report *report = layout->report;
    const Findings *findings = report->findings;
    fputs(head, layout->page);
    write_heading(layout);
    html(layout->page, "<section>");
    write_curves(layout);
    if (findings && findings->bins)
        write_roc(layout, findings);
    if (findings && findings->classes) {
        html(layout->page, "<figure%s>", findings->classes > 4 ? " class=wide" : "");
        write_confusion(layout->page, findings);
        if (report->validation->scores[1].by_class)
            write_class_scores(layout->page, findings, report->validation);
        html(layout->page, "</figure>");
    }
    html(layout->page, "</section>\n");
    if (findings)
        write_examples(layout, findings);
    write_provenance(layout);
}

bool report_write(const Report *report, Error *error) {
    Layout layout = {.report = report};
    Pool *pool = &layout.pool;
    AtomicFile file;
    bool written = table_read(pool, report->folder, "steps.csv", &layout.steps, error) &&
                   table_read(pool, report->folder, "metrics.csv", &layout.rows, error) &&
                   atomic_file_open(&file, path_in(pool, report->folder, "report.html"), error);
    if (written) {
        layout.page = file.stream;
        write_page(&layout);
        written = atomic_file_commit(&file, error);
    }
    pool_release(pool);
    return written;
}
