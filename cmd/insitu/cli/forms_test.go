package cli

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/linkedin/goavro/v2"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"
)

const (
	saleRules = `create schema Sale (id int, city string, net_amount double, units long, paid boolean, due long);
@name('Seen') select * from Sale;`
	saleFlags = "-q sales.epl --type-field kind --time-field at "

	cleanCSV = `kind,at,id,city,net_amount,units,paid,due
Sale,2024-03-01T09:15:00Z,1,Zürich,1234.5,1200,true,2024-04-01T00:00:00Z
Sale,2024-03-02T13:30:30Z,2,Paris,,3,false,2024-04-05T00:00:00Z
Sale,2024-03-14T18:45:00Z,3,New York,-250.75,7,true,
`
	cleanJSON = `{"kind":"Sale","at":"2024-03-01T09:15:00Z","id":1,"city":"Zürich","net_amount":1234.5,"units":1200,"paid":true,"due":"2024-04-01T00:00:00Z"}
{"kind":"Sale","at":"2024-03-02T13:30:30Z","id":2,"city":"Paris","net_amount":null,"units":3,"paid":false,"due":"2024-04-05T00:00:00Z"}
{"kind":"Sale","at":"2024-03-14T18:45:00Z","id":3,"city":"New York","net_amount":-250.75,"units":7,"paid":true,"due":null}
`
	// The times are those of date -u -d.
	seenSales = `{"@type":"Seen","@time":1709284500000,"id":1,"city":"Zürich","net_amount":1234.5,"units":1200,"paid":true,"due":1711929600000}
{"@type":"Seen","@time":1709386230000,"id":2,"city":"Paris","net_amount":null,"units":3,"paid":false,"due":1712275200000}
{"@type":"Seen","@time":1710441900000,"id":3,"city":"New York","net_amount":-250.75,"units":7,"paid":true,"due":null}
`
)

// A form is the clean sales, written another way.
type form struct {
	text, flags string
	// message is what must be said in place of the clean detections.
	message string
}

func swapped(text string, pairs ...string) string { return strings.NewReplacer(pairs...).Replace(text) }

func encoded(e encoding.Encoding, text string) string {
	text, _ = e.NewEncoder().String(text)
	return text
}

func gzipped(text string) string {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	_, _ = io.WriteString(w, text)
	_ = w.Close()
	return out.String()
}

var (
	anyDate  = regexp.MustCompile(`2024-\d\d-\d\dT[\d:]+Z`)
	saleTime = regexp.MustCompile(`2024-03-\d\dT[\d:]+Z`)
)

func respelt(text string, dates *regexp.Regexp, spell func(time.Time) string) string {
	return dates.ReplaceAllStringFunc(text, func(date string) string {
		parsed, _ := time.Parse(time.RFC3339, date)
		return spell(parsed)
	})
}

// commonForms are those that apply to both samples.
func commonForms(clean string, header int) map[string]form {
	dates := func(layout string) string {
		return respelt(clean, anyDate, func(t time.Time) string { return t.Format(layout) })
	}
	epoch := func(suffix string) string {
		text := respelt(clean, saleTime, func(t time.Time) string { return strconv.FormatInt(t.Unix(), 10) + suffix })
		return regexp.MustCompile(`"(1709[\d.]+)"`).ReplaceAllString(text, "$1")
	}
	lines := slices.Collect(strings.Lines(clean))
	slices.Reverse(lines[header:])
	return map[string]form{
		"clean":          {text: clean},
		"gzip":           {text: gzipped(clean)},
		"reversed":       {text: strings.Join(lines, "")},
		"bom":            {text: "\ufeff" + clean},
		"utf-16":         {text: encoded(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM), swapped(clean, "\n", "\r\n"))},
		"utf-16-no-mark": {text: encoded(unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM), clean), message: "--encoding utf-16be"},
		"latin":          {text: encoded(charmap.Windows1252, clean), message: "--encoding windows-1252"},
		"latin-told":     {text: encoded(charmap.Windows1252, clean), flags: "--encoding windows-1252"},
		"crlf":           {text: swapped(clean, "\n", "\r\n")},
		"cr":             {text: swapped(clean, "\n", "\r")},
		"empty-rows":     {text: "\n" + swapped(clean, "\n", "\n \n")},
		"na":             {text: swapped(clean, "null", `"NA"`, ",,", ",NA,", ",\n", ",#N/A\n")},
		"na-in-text":     {text: swapped(clean, "Paris", "NA"), message: "--null 'NA'"},
		"own-null":       {text: swapped(clean, "null", `"?"`, ",,", ",?,"), flags: "--null ?"},
		"quoted-numbers": {text: swapped(clean, "1234.5", `"1234.5"`, "1200", `" 1200"`)},
		"thousands":      {text: swapped(clean, "1234.5", `"1,234.5"`, "1200", `"1,200"`)},
		"decimal-comma":  {text: swapped(clean, "1234.5", `"1.234,5"`, "1200", `"1.200"`, "-250.75", `"-250,75"`)},
		"comma-unclear":  {text: swapped(clean, "1234.5", `"1,234"`, "-250.75", "-250"), message: "--decimal comma"},
		"comma-told":     {text: swapped(clean, "1234.5", `"1234,5"`, "-250.75", `"-250,750"`), flags: "--decimal comma"},
		"mixed-marks":    {text: swapped(clean, "1234.5", `"1234.5"`, "-250.75", `"-250,75"`), message: "with a decimal point"},

		"space":             {text: dates(time.DateTime)},
		"day-first":         {text: dates("02/01/2006 15:04:05")},
		"month-first":       {text: dates("1/2/2006 3:04:05 PM")},
		"points":            {text: dates("02.01.2006 15:04:05")},
		"year-slashes":      {text: dates("2006/01/02 15:04:05")},
		"month-name":        {text: dates("2 Jan 2006 15:04:05")},
		"order-unclear":     {text: swapped(dates("02/01/2006 15:04:05"), "14/03", "12/03"), message: "--time-format day-first"},
		"orders-mixed":      {text: swapped(dates("02/01/2006 15:04:05"), "02/03", "03/22"), message: "with the month first"},
		"order-told":        {text: dates("01-02-2006 15:04:05"), flags: "--time-format month-first"},
		"short-year":        {text: dates("02/01/06_15:04:05"), message: "--time-format"},
		"short-year-told":   {text: dates("02/01/06_15:04:05"), flags: "--time-format dd/MM/yy_HH:mm:ss"},
		"compact":           {text: respelt(clean, saleTime, func(t time.Time) string { return t.Format("20060102150405") }), message: "--time-format yyyyMMddHHmmss"},
		"seconds":           {text: epoch("")},
		"seconds-told":      {text: epoch(""), flags: "--time-format seconds"},
		"seconds-fraction":  {text: epoch(".0004")},
		"millis":            {text: epoch("000")},
		"micros":            {text: epoch("000999")},
		"nanos":             {text: epoch("000999999")},
		"units-mixed":       {text: swapped(epoch(""), "1709386230", "1709386230000"), message: "--time-format"},
		"local":             {text: respelt(clean, anyDate, func(t time.Time) string { return t.Add(9 * time.Hour).Format(time.DateTime) }), flags: "--timezone Asia/Tokyo"},
		"zone-abbreviation": {text: dates("2006-01-02 15:04:05") + swapped(lines[header], "Z", " CST"), message: "--timezone"},
	}
}

func avroSales(t *testing.T, codec string) string {
	var file bytes.Buffer
	w, err := goavro.NewOCFWriter(goavro.OCFConfig{W: &file, CompressionName: codec, Schema: `{"type":"record","name":"Row","fields":[
		{"name":"due","type":["null",{"type":"int","logicalType":"date"}]}, {"name":"at","type":{"type":"long","logicalType":"timestamp-micros"}},
		{"name":"kind","type":{"type":"enum","name":"Kind","symbols":["Refund","Sale"]}}, {"name":"id","type":"long"}, {"name":"city","type":"string"},
		{"name":"net_amount","type":["null","double"]}, {"name":"units","type":"int"}, {"name":"paid","type":"boolean"}]}`})
	if err != nil {
		t.Fatal(err)
	}
	due := func(day int) any { return goavro.Union("int.date", time.Date(2024, 4, day, 0, 0, 0, 0, time.UTC)) }
	for i, row := range [][]any{
		{due(1), time.Unix(1709284500, 0), "Zürich", goavro.Union("double", 1234.5), 1200, true},
		{due(5), time.Unix(1709386230, 0), "Paris", nil, 3, false},
		{nil, time.Unix(1710441900, 0), "New York", goavro.Union("double", -250.75), 7, true},
	} {
		record := map[string]any{"kind": "Sale", "id": i + 1, "due": row[0], "at": row[1], "city": row[2], "net_amount": row[3], "units": row[4], "paid": row[5]}
		if err := w.Append([]any{record}); err != nil {
			t.Fatal(err)
		}
	}
	return file.String()
}

const xmlSales = `<?xml version="1.0" encoding="ISO-8859-1"?>
<export xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance">
  <row kind="Sale" at="2024-03-01T09:15:00Z" id="1" city="Z` + "\xfc" + `rich" net_amount="1234.5" units="1200" paid="true" due="2024-04-01"/>
  <row kind="Sale"><At>2024-03-02T13:30:30Z</At><id>2</id><city><![CDATA[Paris]]></city><NetAmount xsi:nil="true"/><units>3</units><paid>0</paid><due>2024-04-05</due></row>
  <!-- the last -->
  <row kind="Sale" at="2024-03-14T18:45:00Z">
    <id>3</id> <city>New&#32;York</city> <net-amount currency="USD">-250.75</net-amount> <units>7</units> <paid>1</paid>
  </row>
</export>`

func saleForms(t *testing.T) map[string]form {
	objects, semicolons := strings.TrimSpace(cleanJSON), swapped(cleanCSV, ",", ";")
	header, rows, _ := strings.Cut(cleanCSV, "\n")
	forms := map[string]form{
		"csv-tabs":               {text: swapped(cleanCSV, ",", "\t")},
		"csv-bars":               {text: swapped(cleanCSV, ",", "|")},
		"csv-semicolons":         {text: "sep=;\n" + semicolons},
		"csv-semicolons-commas":  {text: swapped(semicolons, ".", ",", "1200", "1\u00a0200")},
		"csv-semicolons-unclear": {text: swapped(semicolons, "1234.5", "1.234", "-250.75", "-250"), message: "--decimal point"},
		// 1 March 2024 is day 45352, and the fractions are those of the times of day.
		"csv-spreadsheet-days": {text: swapped(semicolons, "2024-03-01T09:15:00Z", "45352,38541667", "2024-03-02T13:30:30Z", "45353,56284722",
			"2024-03-14T18:45:00Z", "45365,78125"), flags: "--time-format excel"},
		"csv-title":           {text: "Sales, by day\nAt,2024-03-15,,,,,,\n,,,,,,,\n" + cleanCSV},
		"csv-header-spelling": {text: " Kind,AT ,ID,City,Net Amount,Units,Paid,Due\n" + rows},
		"csv-header-twice":    {text: header + "\n" + cleanCSV + ",,,\n"},
		"csv-columns-alike":   {text: "kind,at,ID,Id,net_amount,units,paid,due\n" + rows, message: `both "ID" and "Id"`},
		"csv-yes-no":          {text: swapped(cleanCSV, "true", "Yes", "false", "N")},
		"csv-total":           {text: cleanCSV + "Total,,,,983.75,1210,,\n", message: ":5: no event time"},
		"json-title":          {text: "Sales\n" + cleanJSON, message: ":1: not a JSON object"},
		"json-key-spelling":   {text: swapped(cleanJSON, "city", "City"), message: `did you mean "city"`},
		"json-array":          {text: "[" + swapped(objects, "\n", ",") + "]"},
		"json-array-indented": {text: "[\n  " + swapped(objects, "\n", ",\n  ", `{`, "{\n    ", `,"`, ",\n    \"") + "\n]\n"},
		"json-indented":       {text: swapped(cleanJSON, `{`, "{\r\n  ", `,"`, ",\r\n  \"")},
		"json-array-cut-off":  {text: "[" + swapped(objects, "\n", ",\n"), message: "may be cut off"},
		"xml":                 {text: xmlSales},
		"xml-deeper":          {text: swapped(xmlSales, "<export", "<all><made>today</made><export", "</export>", "</export></all>"), flags: "--xml-element row"},
		"avro":                {text: avroSales(t, "null")},
		"avro-deflate":        {text: avroSales(t, "deflate")},
		"avro-snappy":         {text: avroSales(t, "snappy")},
		"proton-tags":         {text: regexp.MustCompile(`"(\w+)":"?([^",}]*)"?[,}]`).ReplaceAllString(swapped(cleanJSON, "{", `"Name":"Sale",`), "$1=$2;")},
	}
	for name, f := range commonForms(cleanCSV, 1) {
		forms["csv-"+name] = f
	}
	for name, f := range commonForms(cleanJSON, 0) {
		forms["json-"+name] = f
	}
	return forms
}

// inFolderOfForms returns the forms that can be read, and all of them.
func inFolderOfForms(t *testing.T, others map[string]string) (readable []string, forms map[string]form) {
	forms, files := saleForms(t), map[string]string{"sales.epl": saleRules}
	for name, f := range forms {
		if files[name] = f.text; f.message == "" {
			readable = append(readable, name)
		}
	}
	maps.Copy(files, others)
	inFolder(t, files)
	return slices.Sorted(slices.Values(readable)), forms
}

// seenTimes returns the detections of n copies of the sales.
func seenTimes(n int) (detections string) {
	for line := range strings.Lines(seenSales) {
		detections += strings.Repeat(line, n)
	}
	return detections
}

func TestEachFormGivesTheCleanDetectionsOrNamesTheCause(t *testing.T) {
	_, forms := inFolderOfForms(t, nil)
	for name, f := range forms {
		got := typed(t, "run "+saleFlags+f.flags+" "+name)
		if f.message == "" && (got.code != exitDone || anyID.ReplaceAllString(got.stdout, "") != seenSales) || !strings.Contains(got.stderr, f.message) {
			t.Errorf("%s: exit %d\n%s%swant the clean detections, or else %q", name, got.code, got.stdout, got.stderr, f.message)
		}
	}
}

func TestSimulateReadsEachFormAsRunDoes(t *testing.T) {
	readable, forms := inFolderOfForms(t, nil)
	byFlags := map[string][]string{}
	for _, name := range readable {
		byFlags[forms[name].flags] = append(byFlags[forms[name].flags], name)
	}
	for flags, names := range byFlags {
		got := typed(t, "simulate "+saleFlags+flags+" "+strings.Join(names, " "))
		if got.code != exitDone || anyID.ReplaceAllString(got.stdout, "") != seenTimes(len(names)) {
			t.Errorf("%s: exit %d\n%s%s", names, got.code, got.stdout, got.stderr)
		}
	}
	if got := typed(t, "simulate "+saleFlags+"json-key-spelling"); !strings.Contains(got.stderr, `"City" of Sale is skipped`) {
		t.Errorf("a misspelt field gave %+v", got)
	}
}

func TestProduceReadsEachFormAsRunDoes(t *testing.T) {
	const config = "name: shop\nclock: event\nlateness: 1000h\ncommit_interval: 10ms\nsites:\n  a: {brokers: [%q]}\n"
	readable, forms := inFolderOfForms(t, map[string]string{"c.yaml": fmt.Sprintf(config, freeAddresses(t, 1)...), "end": `{"@time":1800000000000}`})
	const produce = "produce -c c.yaml --site a --type-field kind --time-field at "
	serve(t, "dev -c c.yaml --brokers-only")
	expectOutcome(t, produce+"csv-clean", exitDone, "", "no rules are known")
	expectOutcome(t, produce+"-q sales.epl --rate 1000 --speed 1e9 csv-header-spelling", exitDone, "", "wrote 3 records")
	expectOutcome(t, "apply -c c.yaml -q sales.epl", exitDone, "", "version 1")
	for _, name := range readable {
		expectOutcome(t, produce+forms[name].flags+" "+name, exitDone, "", "wrote 3 records")
	}
	expectOutcome(t, produce+"end", exitDone, "", "wrote 1 record")
	serve(t, "site -c c.yaml --site a")
	expectOutcome(t, "tail -c c.yaml --from-start --until 1750000000000", exitDone, seenTimes(2+len(readable)))
}
