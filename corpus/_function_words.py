# ruff: noqa: E501, RUF001
"""Small numbers, articles, pronouns, auxiliaries, prepositions, conjunctions and the commonest adverbs.

The usual stop lists also hold nouns and verbs that a collection may be about: English "bill" and "interest",
German "Recht", French "état", Spanish "cuenta" and "trabajo". These do not. English also keeps its negations
and the particles of its phrasal verbs, which are all that tells "top up" or "not working" from other requests.
"""

FUNCTION_WORDS = {
    "en": """
        one two three four five six seven eight nine ten
        an the this that these those some any each every either neither both all another other others such
        much many more most few several own same
        me my myself we us our ours ourselves you your yours yourself yourselves he him his himself she her
        hers herself it its itself they them their theirs themselves someone somebody something anyone anybody
        anything everyone everybody everything
        who whom whose which what whatever whichever whoever when whenever where wherever why how
        am is are was were be been being have has had having do does did doing will would shall should can
        could may might must ought
        i'm i've i'll i'd we're we've we'll we'd you're you've you'll you'd he's he'll he'd she's she'll she'd
        it's it'll it'd they're they've they'll they'd that's that'll that'd there's there'll here's what's
        what're what'll who's who've who'll who'd when's where's why's how's let's could've should've would've
        might've must've
        about above across after against along among amongst around as at before behind below beside besides
        between beyond by despite during except for from in into of on onto over per since than through
        throughout till to toward towards under unto until upon via with within
        and but or nor so yet if because although though unless whereas whether while whilst
        also just only very too quite rather even ever here there then now thus hence however therefore
        moreover else etc
    """,
    "de": """
        eins zwei drei vier fünf sechs sieben acht neun zehn erste erster erstes ersten zweite zweiten
        der die das des dem den ein eine einer eines einem einen kein keine keiner keines keinem keinen dies
        diese dieser dieses diesem diesen jene jener jenes jenem jenen jede jeder jedes jedem jeden all alle
        aller alles allem allen beide beiden beider einige einiger einiges einigen manche mancher manches
        manchen solche solcher solches solchem solchen welche welcher welches welchem welchen andere anderer
        anderes anderem anderen viel viele vieler vieles vielen mehr mehrere mehreren meisten wenig wenige
        weniger wenigen derselbe dieselbe dasselbe deren dessen denen eigene eigenen eigener
        ich mich mir du dich dir er ihn ihm sie ihr ihnen es wir uns euch sich man selbst selber einander mein
        meine meiner meines meinem meinen dein deine deiner deines deinem deinen sein seine seiner seines
        seinem seinen ihre ihrer ihres ihrem ihren unser unsere unserer unseres unserem unseren euer eure
        eurer eures eurem euren jemand niemand etwas nichts wer wen wem wessen was wann wo wie warum wieso
        weshalb woher wohin wobei wonach
        bin bist ist sind seid war warst waren wart gewesen sei seien wäre wären habe hab hast hat haben habt
        hatte hattest hatten hattet hätte hätten gehabt werde wirst wird werden werdet wurde wurden würde
        würden worden geworden kann kannst können könnt könne konnte konnten könnte könnten muss muß musst
        müssen müsst müsse musste mussten müsste müssten soll sollst sollen solle sollte sollten will willst
        wollen wolle wollte wollten darf dürfen dürfe durfte dürfte dürften mag möchte möchten gibt gab gebe
        ab am an ans auf aufs aus außer ausser bei beim bis durch entlang für fürs gegen gegenüber hinter im
        in ins innerhalb laut mit nach neben ob ohne per pro seit statt trotz über um ums unter vom von vor
        während wegen zu zum zur zufolge zwischen
        aber als also bevor bzw da damit dass daß denn doch entweder falls indem jedoch nachdem obwohl oder
        sobald sodass sondern sowie sowohl und weder weil wenn zwar
        allerdings auch außerdem ausserdem bereits bisher dabei dadurch dafür dagegen daher damals danach dann
        daran darauf daraus darin darüber darum darunter davon davor dazu demnach dennoch derzeit deshalb
        deswegen dort eben ebenfalls ebenso eher eigentlich einmal erst etwa fast ganz gar her hier hin immer
        ja je jetzt kaum mal nein nicht nie noch nun nur oft rund schon sehr so sogar somit sonst trotzdem usw
        vielleicht weiter weitere weiteren weiterhin wieder wohl zudem zuletzt zunächst zurück zuvor
    """,
    "es": """
        dos tres cuatro cinco seis siete ocho nueve diez
        el la lo los las un una uno unos unas al del este esta esto estos estas ese esa eso esos esas aquel
        aquella aquello aquellos aquellas éste ésta cada todo toda todos todas otro otra otros otras mismo
        misma mismos mismas algún alguno alguna algunos algunas ningún ninguno ninguna mucho mucha muchos
        muchas poco poca pocos pocas tanto tanta tal cualquier varios varias ambos
        yo me mí mi mis tú tu te ti tus él ella ello ellos ellas le les se sí su sus nos nosotros nosotras os
        vos vosotros usted ustedes nuestro nuestra nuestros nuestras vuestro vuestra mío mía suyo suya conmigo
        algo alguien nada nadie que qué quien quién quienes cual cuál cuales cuyo cuya cuando cuándo donde
        dónde como cómo cuanto cuánto
        ser soy eres es somos sois son era eran fui fue fueron sea sean fuera será serán sería sido siendo
        estar estoy estás está estamos están estaba estaban estuvo esté haber he has ha hemos han hay había
        habían hubo haya habrá habría habido tener tengo tienes tiene tenemos tienen tenía puedo puede podemos
        pueden podría debe deben va van voy
        ante con contra de desde durante en entre hacia hasta mediante para por según sin sobre tras ni pero
        sino aunque porque pues si mientras
        no ya muy más mas menos también tampoco tan así aquí ahí allí ahora antes después entonces luego aún
        aun todavía siempre nunca solo sólo además casi
    """,
    "fr": """
        deux trois quatre cinq six sept huit neuf dix
        le la les un une des du de au aux ce cet cette ces chaque tout toute tous toutes autre autres même
        mêmes quelque quelques plusieurs certains certaines aucun aucune tel telle tels telles
        je me moi tu te toi il elle on nous vous ils elles se soi lui leur leurs eux en mon ma mes ton ta tes
        son sa ses notre nos votre vos ceci cela ça celui celle ceux celles ci chacun chacune quelqu'un rien
        qui que quoi dont où quel quelle quels quelles lequel laquelle lesquels lesquelles quand comment
        pourquoi combien
        être suis es est sommes êtes sont étais était étions étiez étaient été étant fut furent serai sera
        seront serait seraient soit soient avoir ai as avons avez ont avais avait avions aviez avaient eu
        ayant aurai aura auront aurais aurait auraient ait peux peut pouvons pouvez peuvent pourrait pu dois
        doit doivent faut va vais vont fait
        après avant avec chez contre dans depuis dès entre envers jusque lors malgré par parmi pendant pour
        sans sauf selon sous sur vers afin car comme donc et lorsque mais ni or ou parce puis puisque si
        tandis
        ne pas non oui plus moins très trop assez peu beaucoup tant aussi ainsi alors bien déjà encore ici là
        jamais toujours cependant pourtant également
    """,
    "it": """
        due tre quattro cinque sette otto nove dieci
        il lo la gli le un uno una del dello della dei degli delle al allo alla ai agli alle dal dallo dalla
        dai dagli dalle nel nello nella nei negli nelle sul sullo sulla sui sugli sulle col questo questa
        questi queste quel quello quella quelli quelle quei ogni tutto tutta tutti tutte altro altra altri
        altre stesso stessa alcuni alcune qualche nessun nessuno nessuna molto molta molti molte poco tanto
        tale
        io me mi tu te ti lui lei egli esso essa essi noi ci voi vi loro li ne si sé ce mio mia miei mie tuo
        tua tuoi tue suo sua suoi sue nostro nostra nostri nostre vostro vostra ciò qualcosa qualcuno niente
        nulla che chi cui quale quali quanto quando dove come perché perchè
        essere sono sei siamo siete ero era erano fu furono sia siano fosse sarà saranno sarebbe stata stati
        state avere aver ho hai ha abbiamo avete hanno avevo aveva avevano abbia avrà avrebbe avuto sto sta
        stanno viene vengono posso può possono potrebbe devo deve devono c'è
        ad con contro da di dopo durante fino fra in per presso senza sopra sotto su tra verso ed ma né oppure
        però se mentre quindi dunque poiché
        non no sì più meno anche ancora già mai sempre solo così qui qua lì là poi allora invece pure troppo
    """,
    "nl": """
        één twee drie vier vijf zes zeven acht negen tien
        de het een deze dit die dat elk elke ieder iedere alle alles al ander andere geen veel meer meest
        enkele sommige zulke beide
        ik me mij mijn jij je jou jouw uw hij hem zijn zij ze haar wij we ons onze jullie hen hun zich zelf
        men elkaar iemand niemand iets niets wie wat welk welke waar wanneer waarom hoe
        ben bent is was waren geweest heb hebt heeft hebben had hadden gehad word wordt worden werd werden
        geworden zal zult zullen zou zouden kan kun kunt kunnen kon konden moet moeten moest mag mogen wil
        wilt willen
        aan achter bij binnen boven door in met na naar naast om onder op over per sinds te tegen ten ter
        tijdens tot tussen uit van vanaf via volgens voor zonder als dan dus en hoewel maar nadat of omdat
        terwijl toen want zoals zodat
        niet nee ja wel ook nog nu er hier daar zo toch heel zeer erg echter eens altijd nooit alleen reeds
        daarom daarna daarbij waarbij waarin
    """,
    "pt": """
        dois duas três quatro cinco seis sete oito nove dez
        os as um uma uns umas ao aos às do da dos das no na nos nas num numa pelo pela pelos pelas este esta
        isto estes estas esse essa isso esses essas aquele aquela aquilo aqueles aquelas deste desta desse
        dessa disso neste nesta nesse nessa cada todo toda todos todas tudo outro outra outros outras mesmo
        mesma algum alguma alguns algumas nenhum nenhuma muito muita muitos muitas pouco tanto qualquer tal
        eu me mim tu te ti ele ela eles elas nós vós vos você vocês se si lhe lhes lo la meu minha meus minhas
        teu tua seu sua seus suas nosso nossa nossos nossas dele dela deles delas algo alguém nada ninguém que
        quê quem qual quais cujo cuja quando onde como quanto
        ser sou és somos são era eram fui foi foram seja sejam fosse for será serão seria sido sendo estar
        estou está estamos estão estava estavam esteve ter tenho tem temos têm tinha tinham tive teve tenha
        terá teria tido há havia houve haver posso pode podem deve devem vai vão vou
        após até com contra de desde durante em entre para pra perante por sem sob sobre ou mas nem porém pois
        porque embora enquanto
        não sim já mais menos também tão assim aqui aí ali lá agora antes depois então ainda sempre nunca só
        apenas além quase
    """,
    "ru": """
        один одна одно два две три четыре пять шесть семь восемь девять десять
        этот эта это эти этого этой этому этим этом эту этих тот та то те того той тому тем том ту тех такой
        такая такое такие таких весь вся всё все всего всей всем всех всю каждый сам сама сами другой другие
        других некоторые много несколько
        меня мне мной ты тебя тебе тобой он его него ему нему им ним нём нем она её ее неё нее ей ней оно мы
        нас нам нами вы вас вам вами они их них ими ними себя себе собой мой моя моё мое мои моего моей мою
        твой наш наша наше наши нашего нашей наших ваш ваша ваши свой своя своё свое свои своего своей своим
        своих свою кто кого кому что чего чем чём который которая которое которые которого которой котором
        которую которых какой какая какие где куда когда как почему зачем сколько ничего никто
        быть был была было были буду будет будем будут есть является могу может можем могут можно надо нужно
        без во для до за из ко между на над об около от перед по под после при про против со среди через но да
        или либо если чтобы потому поэтому хотя пока однако
        не ни нет бы же ли ведь вот даже лишь только уже уж ещё еще тоже также так там тут здесь тогда теперь
        сейчас потом всегда никогда очень более менее почти ну
    """,
    "tr": """
        iki üç dört beş altı yedi sekiz dokuz on
        bir bu şu her hiç hiçbir bazı birkaç birçok bütün tüm diğer başka aynı böyle şöyle öyle
        ben beni bana bende benden benim sen seni sana senden senin onu ona onda ondan onun biz bizi bize
        bizden bizim siz sizi size sizden sizin onlar onları onlara onlardan onların bunu buna bunda bundan
        bunun bunlar bunları bunların şunu kendi kendisi kendine kendini biri herkes kimse hepsi şey kim ne
        neden niçin niye nasıl nerede nereye nereden hangi kaç mı mi mu mü
        idi imiş ise iken olan olarak olup olur oldu olduğu olduğunu olmak olması olsa oluyor var yok değil
        eden etti ettiği
        ile için gibi kadar göre doğru karşı rağmen beri dolayı önce sonra üzere tarafından ait dair ve veya
        ya yahut ama fakat ancak çünkü eğer hem ki de da diye oysa yani
        çok az daha en pek bile dahi sadece yalnız artık hep henüz hâlâ hala yine zaten ayrıca hatta şimdi
        burada orada evet hayır
    """,
}

# The English function words that are counted. Some mean much in a phrase: "not working", "top up".
NEGATIONS = frozenset(
    """no not never cannot can't couldn't won't wouldn't shouldn't don't doesn't didn't isn't aren't wasn't weren't
    hasn't haven't hadn't""".split()  # noqa: SIM905
)
PARTICLES = frozenset({"up", "down", "out", "off", "back", "away"})
FILLERS = frozenset(
    {"again", "already", "always", "get", "got", "like", "once", "please", "still", "without"}
)

# Text in any language quotes English titles and slogans.
QUOTED_ENGLISH = "the of and with from that this you your"

# What stopwordsiso lacks: traditional characters, and function words as ICU cuts them out or runs them together.
SUPPLEMENTS = {
    "ja": """
        あなた わたし 僕 ません ました でした でしょう だろう しょう ましょう ください ござい ございます いたし しま
        します しました している してい してく してしま しまい しまっ しまう しない される されて ています ていた
        ている ていない てくる てくれ なった なって なくて なけれ なければ ことが ことを それから そんな こんな どんな
        どうして どうも とても もっと まだ すぐに すでに やはり けれど だから だった ですが のです のは かもしれ
        ありま いたしま おりま できま なりま ございま きました いました りました っていま ていま でしょ ましょ
        ような ように によると として くらい ぐらい ながら ばかり られた られて っている ってい 的
    """,
    "th": """
        ครับ ค่ะ คะ นะ จ้ะ ผม ฉัน ดิฉัน คุณ เธอ มัน พวก ท่าน นี่ นั่น ไหน ไหม ทำไม อย่างไร ใคร กำลัง ควร สามารถ แค่ เพียง
        จน แก่ บน ใต้ ตอน ที่จะ ไม่ได้ ไม่มี ก็ได้ ดังนั้น ดังกล่าว เกี่ยว เกี่ยวกับ ทำ เท่านั้น
    """,
    "zh": """
        没 没有 不会 不能 不要 我的 你的 他的 她的 这是 也是 都是 不到 不再 有一 是一 是否 这种 那种 已经 正在 应该 应
        可能 非常 太 未 仅 需 一下 一直 一定 将在 我是 我在 我要 我想 在这 中的 上的 都有 也有 也不 都不 很多 不了
        也没有 都没有 还没有 并没有 也不是 也不会 也可以 是不是 有没有 能不能 会不会 是在 是的 的是 了一 就会 就能 这里 那么多
        們 我們 你們 他們 她們 它們 這 這個 這些 這樣 這是 這裡 這種 那個 那樣 那裡 個 一個 為 為了 因為 為什麼 什麼
        怎麼 麼 與 於 對 對於 關於 由於 從 將 會 來 說 讓 給 還 還是 還有 沒 沒有 不會 過 不過 經過 通過 已經 嗎 著
        後 然後 時 時候 並 並且 卻 雖然 無 無論 當 該 應該 誰 請 裡 內 則 據 根據 幾 較 僅
    """,
}
